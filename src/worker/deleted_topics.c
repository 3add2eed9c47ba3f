/*
 * deleted_topics.c
 *		Makes the tables of a topic stale if that has been deleted, or is used again.
 *
 * A starting worker has the publisher hold each table's topic against its mark, which
 * protocol/topic_mark.h describes. A mark is made blank only after the drift of all its tables is
 * stored, so whatever stops us in between, the next worker finds the loss again.
 *
 * The mark of a topic that no table goes to is kept. It shows that a table which is added later
 * finds old records there, among which can be keys that its first snapshot does not replace.
 *
 * A topic that has no mark when its table's first snapshot is due is expected to be empty. Records
 * there may be those of an earlier pipeline. It gets a blank mark before we send anything, so that
 * no later worker takes our own records for such.
 *
 * If Kafka does not answer, we go on. The publisher keeps asking, and a loss that it finds later
 * brings another worker here.
 */
#include "postgres.h"

#include <unistd.h>

#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/added_tables.h"
#include "catalog/problem.h"
#include "catalog/snapshot_job.h"
#include "catalog/topic_marks.h"
#include "common/oid_list.h"
#include "common/scratch_file.h"
#include "common/wal.h"
#include "compare/topic_writers.h"
#include "encode/schema.h"
#include "kafka_client/publisher_conn.h"
#include "plugin/table_key.h"
#include "route/topic.h"
#include "shmem/process.h"
#include "worker/core/commit_gate.h"
#include "worker/core/event_loop.h"
#include "worker/core/watched_topics.h"
#include "worker/deleted_topics.h"

/* A table that stays locked for longer is taken to have rows. */
#define LOCK_TIMEOUT "1s"

typedef struct TopicInUse
{
	char name[MARKED_NAME_SIZE];
	List *tables; /* their OIDs */
	const TopicMark *mark;
	bool is_reused; /* it had records before its table was added */
	bool is_new;	/* it has no mark, not even a blank one, and its table has yet to be sent */
} TopicInUse;

typedef struct Loss
{
	const TopicInUse *topic;
	Oid table;
	XLogRecPtr lsn;
} Loss;

/* The older file comes first. */
static const ScratchKind mark_files[] = {SCRATCH_TAKEN_MARKS, SCRATCH_MARKS};

static void
add_topics_of(HTAB *topics, Oid table, bool is_unsent, MemoryContext scratch)
{
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	List *own = captured_table_topics(MyWorker.capture, table);
	ListCell *cell;

	MemoryContextSwitchTo(previous);
	foreach (cell, own)
	{
		const char *name = ((const TableTopic *) lfirst(cell))->topic.name;
		bool found;
		TopicInUse *topic =
			hash_search(topics, publisher_add_shadow_prefix(name), HASH_ENTER, &found);

		topic->tables = lappend_oid(found ? topic->tables : NIL, table);
		topic->mark = NULL;
		topic->is_reused = false;
		topic->is_new = !found && is_unsent;
	}
	MemoryContextReset(scratch);
}

/* In a topic of several tables, the mark says nothing about the records of one. */
static bool
is_reused(const TopicInUse *topic, List *added)
{
	Oid table = linitial_oid(topic->tables);
	ListCell *cell;

	if (list_length(topic->tables) > 1)
		return false;
	foreach (cell, added)
	{
		const SnapshotJob *job = lfirst(cell);

		if (job->table == table &&
			topic->mark->time < (job->requested_at + UNIX_EPOCH_OFFSET) / 1000)
			return table_can_be_compared(table, capture_table_options(MyWorker.capture, table));
	}
	return false;
}

/* The sorted tables, as events name them, whose first snapshot has sent no row so far. */
static List *
unsent_tables(List *jobs)
{
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, jobs)
	{
		const SnapshotJob *job = lfirst(cell);

		if ((job->cause == CAUSE_START || job->cause == CAUSE_ADDED) &&
			!snapshot_job_is_finished(job) && snapshot_cursor_total(&job->cursor).sent == 0 &&
			get_rel_name(job->table) != NULL)
			tables = lappend_oid(tables, job->table);
	}
	return sorted_oids(tables_named_in_events(MyWorker.capture, tables));
}

/* Finds the topics and their marks. */
static void
read_topics(void *argument)
{
	HTAB *topics = argument;
	const Pipeline *pipeline = MyWorker.pipeline;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc topics", ALLOCSET_DEFAULT_SIZES);
	List *tables = tables_named_in_events(MyWorker.capture, capture_tables(MyWorker.capture));
	List *added = snapshot_job_list(pipeline);
	List *unsent = unsent_tables(added);
	List *marks;
	ListCell *cell;

	foreach (cell, added)
	{
		const SnapshotJob *job = lfirst(cell);

		if (job->cause != CAUSE_ADDED || snapshot_job_is_finished(job))
			added = foreach_delete_current(added, cell);
	}
	foreach (cell, tables)
		add_topics_of(topics, lfirst_oid(cell), sorted_oids_have(unsent, lfirst_oid(cell)),
					  scratch);

	/* The manager may not have come round to the last worker's marks. */
	for (size_t i = 0; i < lengthof(mark_files); i++)
		topic_marks_store_file(pipeline, scratch_path(pipeline->id, mark_files[i]));
	marks = topic_marks_list(pipeline);
	foreach (cell, marks)
	{
		const TopicMark *mark = lfirst(cell);
		TopicInUse *topic = hash_search(topics, mark->topic, HASH_FIND, NULL);

		if (topic == NULL)
			continue;
		topic->is_new = false;
		if (mark->end == 0)
			continue;
		topic->mark = mark;
		topic->is_reused = is_reused(topic, added);
	}
}

static void
watch_without_mark(const char *topic)
{
	TopicMark none = {0};

	strlcpy(none.topic, topic, sizeof(none.topic));
	watched_topics_add(&none);
}

/* Returns whether any topic is to be checked. The names of reused topics go into the list. */
static bool
watch_all(HTAB *topics, List **reused)
{
	TopicInUse *topic;
	HASH_SEQ_STATUS scan;
	bool needs_check = false;

	hash_seq_init(&scan, topics);
	while ((topic = hash_seq_search(&scan)) != NULL)
	{
		if (topic->is_reused)
		{
			*reused = lappend(*reused, topic->name);
			topic->mark = NULL;
		}
		if (topic->mark != NULL)
			watched_topics_add(topic->mark);
		else if (topic->is_new)
			watched_topics_add_unused(topic->name);
		else
			watch_without_mark(topic->name);
		needs_check = needs_check || topic->mark != NULL || topic->is_new;
	}
	return needs_check;
}

/* Whether the records in a new topic may be rows that its table has had, and no other writer's. */
static bool
may_have_leftovers(const TopicInUse *topic, Oid table)
{
	const Capture *capture = MyWorker.capture;
	const char *prefix = capture->options->shadow_prefix;
	const Options *options = capture_table_options(
		capture, publication_topmost(capture_require_selection(capture), table));
	TopicWriters writers =
		topic_writers_find(topic->name + (prefix ? strlen(prefix) : 0), table, options, capture);

	return !writers.other_tables && !writers.other_pipelines &&
		   table_can_be_compared(table, options);
}

/*
 * Records name their topic.prefix and database, but not their server. The offset topic lets only
 * one server have a pipeline's name, and so its default prefix. Any other prefix may be shared, as
 * by shards, whose keys a repair would delete.
 */
static void
store_leftovers(Oid table)
{
	const Pipeline *pipeline = MyWorker.pipeline;

	if (options_offset_topic(MyWorker.options) != NULL &&
		strcmp(MyWorker.options->topic_prefix, pipeline->name) == 0)
	{
		added_tables_note_return(pipeline, table);
		return;
	}
	problem_store_finding(
		pipeline, table, REASON_UNPUBLISHED_CHANGE,
		psprintf("the topic of table %s had records before this pipeline",
				 qualified_table_name(table)),
		"A repair deletes the keys that have no row, also those of another server that has the "
		"same topic.prefix.");
}

static void
store_drift(void *argument)
{
	const Loss *loss = argument;
	SharedProblem problem = {
		.table = loss->table, .mend = MEND_SNAPSHOT, .rows_are_new = true, .lsn = loss->lsn};

	if (get_rel_name(loss->table) == NULL)
		return;
	if (loss->topic->is_reused || loss->topic->is_new)
	{
		if (loss->topic->is_reused)
			added_tables_note_return(MyWorker.pipeline, loss->table);
		else if (may_have_leftovers(loss->topic, loss->table))
			store_leftovers(loss->table);
		return;
	}
	(void) set_config_option("lock_timeout", LOCK_TIMEOUT, PGC_SUSET, PGC_S_OVERRIDE,
							 GUC_ACTION_LOCAL, true, 0, false);
	diagnostic_set(&problem.diagnostic, REASON_TOPIC_DELETED,
				   psprintf("topic \"%s\" has been deleted, with the rows of table %s",
							loss->topic->name, qualified_table_name(loss->table)),
				   "");
	problem_store(MyWorker.pipeline, &problem);
}

static void
blank_mark(void *topic)
{
	topic_marks_store_blank(MyWorker.pipeline, topic);
}

static void
blank_new_marks(void *topics)
{
	TopicInUse *topic;
	HASH_SEQ_STATUS scan;

	hash_seq_init(&scan, topics);
	while ((topic = hash_seq_search(&scan)) != NULL)
		if (topic->is_new)
			blank_mark(topic->name);
}

static void
forget_marks(void *unused)
{
	topic_marks_forget(MyWorker.pipeline);
}

/* Each table gets a transaction of its own, as there may be too many to lock them all. */
static void
store_loss(const TopicInUse *topic, XLogRecPtr lsn)
{
	ListCell *cell;

	if (!topic->is_reused && !topic->is_new)
		ereport(WARNING, errmsg("pipeline \"%s\": topic \"%s\" has been deleted",
								MyWorker.pipeline->name, topic->name));
	foreach (cell, topic->tables)
	{
		process_run_transaction(store_drift, &(Loss){topic, lfirst_oid(cell), lsn});
		pg_atomic_write_u64(&MyPipeline->worker_seen, instant_now());
	}
	process_run_transaction(blank_mark, unconstify(char *, &topic->name[0]));
	watch_without_mark(topic->name);
}

/* A cdc_wait() that began before the drift was stored must wait for its repair too. */
static void
announce_drift(void)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->topic_loss_stored_by = wal_flushed_end();
	shared_notify_manager(MyDatabaseId);
	LWLockRelease(shared->lock);
	commit_gate_wait_for_bookkeeping();
}

static void
store_losses(HTAB *topics, List *lost)
{
	XLogRecPtr lsn = wal_inserted_end();
	ListCell *cell;

	foreach (cell, lost)
		store_loss(hash_search(topics, lfirst(cell), HASH_FIND, NULL), lsn);
	announce_drift();
}

static void
remove_mark_files(void)
{
	for (size_t i = 0; i < lengthof(mark_files); i++)
		(void) unlink(scratch_path(MyPipeline->id, mark_files[i]));
}

/* A snapshot does not remove the keys that were deleted while the pipeline was elsewhere. */
static void
store_return(void *unused)
{
	const Pipeline *pipeline = MyWorker.pipeline;
	const Capture *capture = capture_for_pipeline(pipeline);
	List *tables = capture_published_tables(capture, capture_require_selection(capture));
	ListCell *cell;

	foreach (cell, tables)
	{
		const PublishedRelation *table = lfirst(cell);

		if (!capture_is_outbox(capture, table->topmost) &&
			table_can_be_compared(table->table, capture_table_options(capture, table->topmost)))
			problem_store_drift(pipeline, table->table,
								psprintf("table %s has moved to a cluster that has had it before",
										 qualified_table_name(table->table)),
								"The topic may have rows that were deleted meanwhile.");
	}
}

void
deleted_topics_note_move(bool is_return)
{
	remove_mark_files();
	process_run_transaction(forget_marks, NULL);
	if (!is_return)
		return;
	process_run_transaction(store_return, NULL);
	announce_drift();
}

void
deleted_topics_find(void)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc topics", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	HASHCTL layout = {
		.keysize = MARKED_NAME_SIZE, .entrysize = sizeof(TopicInUse), .hcxt = context};
	HTAB *topics =
		hash_create("outbox_cdc topics", 64, &layout, HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	bool needs_check;
	List *lost = NIL;

	Assert(MyWorker.stage == STAGE_PREPARING);
	process_run_transaction(read_topics, topics);
	remove_mark_files();

	needs_check = watch_all(topics, &lost);
	watched_topics_check();
	if (needs_check)
		event_loop_wait_until(watched_topics_are_checked);
	if ((lost = list_concat(lost, watched_topics_take_lost())) != NIL)
		store_losses(topics, lost);
	process_run_transaction(blank_new_marks, topics);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
}

/*
 * comparison.c
 *		Compares a table with its topics, in the snapshot reader. compare/README.md explains why the
 *		result is exact while the table is being written.
 *
 * A comparison goes through the phases below, a few milliseconds for each request, so that the
 * reader can serve other jobs in between. No transaction outlasts a step, but for a full scan's.
 *
 * It is the only code that deletes a key for which the WAL has no delete. So whenever DDL may have
 * kept it from seeing a row, it begins again or gives up, and deletes nothing.
 */
#include "postgres.h"

#include "access/relation.h"
#include "lib/bloomfilter.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/problem.h"
#include "common/oid_list.h"
#include "common/record_pack.h"
#include "common/wal.h"
#include "compare/expiry.h"
#include "shmem/process.h"
#include "snapshot/chunk_reader.h"
#include "snapshot/comparison.h"
#include "snapshot/leaf_table.h"

#define STEP_MS 20
#define RECORDS_PER_CLOCK_READING 256

/* Between two chunks of the table, the topic is read for at most this long. */
#define TOPIC_SLICE_MS 5

/* The status says why Kafka gives nothing after this long. A failed read is retried as late. */
#define PATIENCE_MS 2000

/* The filter of the rows to send has 16 bytes for each, up to this size. */
#define ROW_FILTER_KB (32 * 1024)
#define ROW_FILTER_ROOM 8

typedef enum ComparisonPhase
{
	COMPARISON_PREPARING, /* finds the topics; the stream must then catch up */
	COMPARISON_OPENING,	  /* has the ends of the topics fixed */
	COMPARISON_READING,	  /* reads the table, and the topics up to their ends; the stream catches up
						   */
	COMPARISON_EXTENDING, /* has new ends fixed */
	COMPARISON_READING_TAIL, /* reads what has been written to the topics meanwhile */
	COMPARISON_JOINING,
	COMPARISON_COUNTING, /* tells the extra keys from those that are to be kept */
	COMPARISON_DELETING,
	COMPARISON_OVER, /* only the filter of the rows to send is left */
} ComparisonPhase;

typedef struct ComparedTopic
{
	const char *name;
	RowReader *reader;
	int64 extra;
	int64 kept;
} ComparedTopic;

typedef struct Comparison
{
	MemoryContext context;
	int64 job;
	ComparisonPhase phase;
	ComparedTopic topics[MOST_TOPICS];
	int topic_count;
	KeyJoin *join;
	StringInfoData key; /* a copy of one key */

	bool topic_is_read;
	Instant last_progress; /* with the topic */

	bool table_is_read;
	List *leaves_read;	 /* sorted */
	List *leaves_passed; /* sorted; they had no rows of ours when their turn came */
	ReaderRequest scan;	 /* for the next chunk; it has no leaf between leaves */
	int64 rows_compared; /* in the leaves before */

	TempFile extra; /* of LostKeys */
	int64 offset;	/* in the list of keys that is being counted or deleted */
	bool has_former_keys;
	bool sends_all;
	bloom_filter *rows_to_send; /* or NULL */
	Verification found;
} Comparison;

static Comparison *current = NULL;

/* The arguments of the step that is under way. */
static ChunkSource *source;
static const SnapshotJob *job;
static ReaderReply *reply;
static Instant deadline;

/* No comparison begins before this time, after a failure to read the topic. */
static Instant retry_at = 0;
static char failure[DIAGNOSTIC_TEXT_SIZE];

void
comparison_forget(int64 id)
{
	if (current == NULL || (id != ANY_JOB && id != current->job))
		return;
	topic_reader_close();
	key_join_close(current->join);
	temp_file_clear(&current->extra);
	MemoryContextDelete(current->context);
	current = NULL;
}

static void
begin(void)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "outbox_cdc comparison", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	KeyJoin *join = key_join_create();

	comparison_forget(ANY_JOB);
	current = palloc0(sizeof(Comparison));
	current->context = context;
	current->job = job->id;
	current->join = join;
	current->scan.kind = REQUEST_ROWS;
	initStringInfo(&current->key);
	key_join_init_file(&current->extra);
	MemoryContextSwitchTo(previous);
}

/* Ends the comparison with no result, so that the table stays stale. */
static void
give_up(const char *why, const char *hint)
{
	current->found = (Verification){.unmended = MemoryContextStrdup(current->context, why),
									.hint = MemoryContextStrdup(current->context, hint)};
	current->phase = COMPARISON_OVER;
}

static void
give_up_for_want_of_key(Oid leaf)
{
	give_up(psprintf("table %s has no key, so its topic cannot be compared with it",
					 qualified_table_name(leaf)),
			"Give it a primary key.");
}

/* ---- The table's routing ---- */

/* Any leaf shows the topics and the form of the records. Only an empty tree has none. */
typedef void RoutingUser(Relation leaf, CachedRelation *routing);

static CachedRelation *
routing_of(Relation leaf)
{
	CachedRelation *routing =
		relation_cache_get(relation_cache_create(source->capture, ROWS_FROM_WAL), leaf, 0);

	return routing->table != NULL && routing->published_as == job->table ? routing : NULL;
}

static bool
try_routing(Oid relid, RoutingUser *use)
{
	Relation leaf = leaf_table_open(job, relid);
	CachedRelation *routing = leaf ? routing_of(leaf) : NULL;

	if (routing != NULL)
		use(leaf, routing);
	if (leaf != NULL)
		relation_close(leaf, NoLock);
	return routing != NULL;
}

static void
use_routing(void *use)
{
	if (leaf_table_job_is_captured(job, source->capture))
	{
		for (Oid leaf = InvalidOid; OidIsValid(leaf = leaf_table_after(job, leaf));)
			if (try_routing(leaf, *(RoutingUser **) use))
				return;
		if (try_routing(job->table, *(RoutingUser **) use))
			return;
	}
	reply->kind = REPLY_UNCAPTURED;
}

/* Calls the function in a transaction, or else replies that the table is not captured. */
static void
with_routing(RoutingUser *use)
{
	chunk_reader_end();
	process_run_transaction(use_routing, (void *) &use);
}

static void
prepare(Relation leaf, CachedRelation *routing)
{
	MemoryContext previous;

	if (reply_if_busy(reply, problem_overlapping_writer(source->pipeline, job->table)))
		return;
	previous = MemoryContextSwitchTo(current->context);
	current->topic_count = routing->table->shared != NULL ? 2 : 1;
	for (int i = 0; i < current->topic_count; i++)
	{
		const RoutedTable *table = routed_table_for(routing, i);

		current->topics[i] =
			(ComparedTopic){pstrdup(table->topic.name),
							row_reader_create(table, source->capture, source->database_name)};
	}
	MemoryContextSwitchTo(previous);

	reply->snapshot.high_watermark = wal_inserted_end();
	current->phase = COMPARISON_OPENING;
	if (routing->table->key.count == 0 && leaf->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		give_up_for_want_of_key(RelationGetRelid(leaf));
}

/* An unlogged leaf has no routing, but the topic may have its rows from before. */
static bool
is_excluded(Relation leaf)
{
	return RelationIsPermanent(leaf) && routing_of(leaf) == NULL;
}

/* Whether a leaf with rows has joined the table, or has come back to it, since it was read. */
static bool
has_unread_rows(void)
{
	bool found = false;

	AcceptInvalidationMessages();
	for (Oid relid = InvalidOid; !found && OidIsValid(relid = leaf_table_after(job, relid));)
	{
		Relation leaf =
			sorted_oids_have(current->leaves_read, relid) ? NULL : leaf_table_open(job, relid);

		if (leaf == NULL)
			continue;
		found = RelationGetNumberOfBlocks(leaf) > 0 && !is_excluded(leaf);
		relation_close(leaf, AccessShareLock);
	}
	return found;
}

/*
 * Has the comparison begin again if DDL has changed the table's records since prepare(), or if a
 * key that seems lost may have a row that has not been read.
 */
static bool
is_outdated(const CachedRelation *routing, bool has_lost_keys)
{
	bool outdated = has_lost_keys && has_unread_rows();

	for (int i = 0; !outdated && i < current->topic_count; i++)
		outdated = !row_reader_equal(current->topics[i].reader,
									 row_reader_create(routed_table_for(routing, i),
													   source->capture, source->database_name));
	if (outdated)
		comparison_forget(ANY_JOB);
	return outdated;
}

/* ---- Reading the topic ---- */

static void
open_topics(void)
{
	MemoryContext previous = MemoryContextSwitchTo(current->context);
	List *names = NIL;

	for (int i = 0; i < current->topic_count; i++)
		names = lappend(names, unconstify(char *, current->topics[i].name));
	topic_reader_open(source->pipeline->name, source->capture->options, names, READ_WHOLE_TOPICS);
	MemoryContextSwitchTo(previous);
	current->last_progress = instant_now();
	current->phase = COMPARISON_READING;
}

/* A "t" event has no order relative to other partitions, so only in a topic of one can it count. */
static void
add_record(const StoredRecord *record)
{
	RowSummary summary =
		row_reader_read(current->topics[record->topic].reader, record->key, record->value);

	if (summary.kind != ROW_TRUNCATED || !topic_reader_has_several_partitions(record->topic))
		key_join_add_record(current->join, record, summary,
							current->phase == COMPARISON_READING_TAIL);
}

/* Reads the records that have come, or waits a little if the step has nothing else to do. */
static void
read_topic(bool may_wait)
{
	Instant until = Min(deadline, milliseconds_from_now(TOPIC_SLICE_MS));
	StoredRecord record;
	TopicRead status;
	int count = 0;

	while ((status = topic_reader_next(&record, may_wait ? TOPIC_SLICE_MS : 0)) ==
		   TOPIC_READ_RECORD)
	{
		add_record(&record);
		if (++count % RECORDS_PER_CLOCK_READING == 0 && instant_now() >= until)
			break;
	}
	if (count > 0)
		current->last_progress = instant_now();
	current->topic_is_read = status == TOPIC_READ_END;

	/* The topic may have taken much longer than the table, so new leaves are looked for. */
	if (current->topic_is_read)
		current->table_is_read = false;

	if (status == TOPIC_READ_DENIED)
	{
		give_up(psprintf("the topic could not be read back: %s", topic_reader_trouble()),
				"Grant that first.");
		current->sends_all = true;
	}
	else if (status == TOPIC_READ_FAILED)
	{
		strlcpy(failure, topic_reader_trouble(), sizeof(failure));
		retry_at = milliseconds_from_now(PATIENCE_MS);
		comparison_forget(ANY_JOB);
		*reply = reply_in_words(REPLY_BUSY, failure);
	}
	else if (status == TOPIC_READ_WAITING && may_wait && reply->rows_read == 0 &&
			 milliseconds_since(current->last_progress) >= PATIENCE_MS)
		*reply = reply_in_words(REPLY_BUSY, topic_reader_trouble());
}

/* ---- Reading the table ---- */

static int
topic_index(const Topic *topic)
{
	for (int i = 0; i < current->topic_count; i++)
		if (strcmp(current->topics[i].name, topic->name) == 0)
			return i;
	return -1;
}

static void
put_schema_id(char *key, int32 id)
{
	uint32 big_endian = pg_hton32((uint32) id);

	memcpy(key + WIRE_PREFIX_SIZE - sizeof(big_endian), &big_endian, sizeof(big_endian));
}

/* Returns a copy of the key with another id in its prefix. It is valid until the next call. */
static Bytes
key_with_schema_id(Bytes key, int32 id)
{
	resetStringInfo(&current->key);
	appendBinaryStringInfo(&current->key, key.data, key.length);
	put_schema_id(current->key.data, id);
	return (Bytes){current->key.data, current->key.len};
}

/* The hash of a record's key as Kafka would have it, once the publisher has put its schema's id in.
 */
static KeyHash
hash_of_key(int topic, const Record *record)
{
	if (record->key_schema == NULL)
		return key_join_hash(topic, record->key);
	return key_join_hash(
		topic, key_with_schema_id(record->key, topic_reader_id_of(record->key_schema->definition)));
}

static void
add_rows(const ReaderReply *chunk)
{
	Topic *topics = reply_topics(chunk);
	RecordSchema *schemas = reply_schemas(chunk);
	Span rest = {chunk->records.data, chunk->records.length};
	Record record;

	while (rest.length > 0)
	{
		int topic;

		record_unpack(&rest, topics, schemas, &record);
		if ((topic = topic_index(record.topic)) < 0)
		{
			comparison_forget(ANY_JOB);
			return;
		}
		if (record.key.data == NULL)
		{
			give_up_for_want_of_key(chunk->cursor.leaf);
			return;
		}
		key_join_add_row(current->join, hash_of_key(topic, &record),
						 row_reader_digest(current->topics[topic].reader, &record));
	}
}

/*
 * Finds a leaf that has yet to be read. One that has joined the table meanwhile can have any OID,
 * so after the last leaf the search starts from the first.
 */
static Oid
unread_leaf_after(Oid leaf)
{
	Oid next = leaf;

	while (OidIsValid(next = leaf_table_after(job, next)))
		if (!sorted_oids_have(current->leaves_read, next) &&
			!sorted_oids_have(current->leaves_passed, next))
			return next;
	return OidIsValid(leaf) ? unread_leaf_after(InvalidOid) : InvalidOid;
}

static void
note_leaf(Relation leaf, CachedRelation *routing)
{
	for (int i = 0; i < current->topic_count && routed_table_for(routing, i) != NULL; i++)
		row_reader_add_leaf(current->topics[i].reader, routed_table_for(routing, i));
}

static void
enter_next_leaf(void *unused)
{
	Oid leaf =
		unread_leaf_after(current->leaves_read ? llast_oid(current->leaves_read) : InvalidOid);

	if (!OidIsValid(leaf))
		current->table_is_read = true;
	else if (get_rel_name(leaf) == NULL)
		return; /* it has just been dropped, and will not be listed again */
	else if (get_rel_persistence(leaf) == RELPERSISTENCE_UNLOGGED)
		give_up(psprintf("table %s is unlogged, so its rows cannot be compared",
						 qualified_table_name(leaf)),
				"Make it logged, or detach it.");
	else if (!reply_if_busy(reply, leaf_table_awaited_writer(job, leaf, source->capture)))
	{
		if (leaf != job->table && source->capture->options->registry.urls != NULL)
			(void) try_routing(leaf, note_leaf);
		current->scan.cursor.leaf = leaf;
	}
}

/*
 * A leaf that could not be read has left the table or is excluded, and then it has no rows of ours.
 * Or else it has been made unlogged, or was away for a moment, and is to be looked at again.
 */
static void
check_unread_leaf(void *is_passed)
{
	Oid relid = current->scan.cursor.leaf;
	Relation leaf = leaf_table_open(job, relid);

	*(bool *) is_passed = leaf != NULL && is_excluded(leaf);
	if (leaf != NULL)
		relation_close(leaf, NoLock);
}

static void
leave_leaf(bool is_read)
{
	SnapshotCursor *cursor = &current->scan.cursor;
	List **leaves = is_read ? &current->leaves_read : &current->leaves_passed;
	bool is_passed = false;
	MemoryContext previous;

	if (!is_read)
		process_run_transaction(check_unread_leaf, &is_passed);
	previous = MemoryContextSwitchTo(current->context);
	if (is_read || is_passed)
		*leaves =
			list_insert_nth_oid(*leaves, sorted_oids_search(*leaves, cursor->leaf), cursor->leaf);
	MemoryContextSwitchTo(previous);
	current->rows_compared += cursor->within.read;
	*cursor = (SnapshotCursor){0};
}

static void
read_table(void)
{
	ReaderRequest *scan = &current->scan;
	ReaderReply chunk = {REPLY_DONE, scan->cursor};
	bytea *resume_key;
	bool is_read;

	if (!OidIsValid(scan->cursor.leaf))
	{
		chunk_reader_end();
		process_run_transaction(enter_next_leaf, NULL);
		return;
	}

	/* A leaf that is published under a name of its own has its own topic, and its own job. */
	is_read = chunk_reader_read(source, scan, &chunk);
	if (is_read && chunk.published_as != job->table)
	{
		chunk_reader_end();
		is_read = false;
		chunk = (ReaderReply){REPLY_DONE, {.leaf = scan->cursor.leaf}, .at_end = true};
	}
	reply->rows_read += chunk.rows_read;
	reply->rows_per_second = chunk.rows_per_second;

	resume_key = chunk.cursor.resume_key;
	if (scan->cursor.resume_key != NULL)
		pfree(scan->cursor.resume_key);
	scan->cursor = chunk.cursor;
	scan->cursor.resume_key = NULL;
	scan->continues_full_scan = chunk.is_full_scan && !chunk.at_end;
	if (resume_key != NULL && !chunk.at_end)
		scan->cursor.resume_key = memcpy(MemoryContextAlloc(current->context, VARSIZE(resume_key)),
										 resume_key, VARSIZE(resume_key));
	add_rows(&chunk);
	if (current != NULL && chunk.at_end)
		leave_leaf(is_read);
}

static bool
is_in_phase(ComparisonPhase phase)
{
	return current != NULL && current->phase == phase && reply->kind == REPLY_DONE;
}

/* The table must be read after the ends have been fixed. A limit on the rate ends the step. */
static void
read_both(void)
{
	while (is_in_phase(COMPARISON_READING) && instant_now() < deadline &&
		   reply->rows_per_second == 0)
	{
		bool reads_table = !current->table_is_read && topic_reader_has_ends();

		CHECK_FOR_INTERRUPTS();
		if (!current->topic_is_read)
			read_topic(!reads_table);
		else if (!reads_table)
		{
			reply->snapshot.high_watermark = wal_inserted_end();
			current->phase = COMPARISON_EXTENDING;
		}
		if (reads_table && is_in_phase(COMPARISON_READING))
			read_table();
	}
}

static void
read_tail(void)
{
	read_topic(true);
	if (is_in_phase(COMPARISON_READING_TAIL) && current->topic_is_read)
		current->phase = COMPARISON_JOINING;
}

/* ---- Keys that have no row ---- */

/* For flattened rows. A rewritten delete looks like any row unless a field marks it. */
static bool
shows_deletes(const RoutedTable *table)
{
	const char *op = flatten_op_field(table->flattening);

	if (table->options->flatten.deletes != DELETE_REWRITE)
		return table->options->flatten.deletes != DELETE_DROP;
	return reshaping_name(table->reshaping, DELETED_FIELD) != NULL ||
		   (op != NULL && reshaping_name(table->reshaping, op) != NULL);
}

/*
 * Whether the options leave out the change that would have removed a key. Where that may have been
 * a truncate or a change from another origin, only a user's request deletes it. A key of a former
 * form is not there for that reason.
 */
static bool
is_kept_by_options(const CachedRelation *routing, const RoutedTable *table, bool key_is_current)
{
	if (!(routing->operations & OPERATION_DELETE) ||
		(table->flattening != NULL && !shows_deletes(table)))
		return true;
	return job->cause == CAUSE_REPAIR && key_is_current &&
		   (!(routing->operations & OPERATION_TRUNCATE) ||
			filters_origins(&table->options->filters));
}

static void
count_lost_keys(Relation leaf, CachedRelation *routing)
{
	TempFile *keys = &key_join_result(current->join)->lost;
	Expiry *expiry = keys->size > 0 ? expiry_load(source->pipeline, routing->table) : NULL;

	/* A partition that comes back is no longer expired, so the leaves are looked at second. */
	if (is_outdated(routing, keys->size > 0))
		return;

	/* Preparing may have taken the step's time, and some keys must be counted all the same. */
	deadline = milliseconds_from_now(STEP_MS);
	while (current->offset < keys->size && instant_now() < deadline)
	{
		LostKey lost = lost_key_read(keys, &current->offset);
		ComparedTopic *topic = &current->topics[lost.topic];
		bool is_current = row_reader_key_is_current(topic->reader, lost.key);

		if (is_kept_by_options(routing, routed_table_for(routing, lost.topic), is_current) ||
			(expiry != NULL &&
			 expiry_covers(expiry, row_reader_key_as_json(topic->reader, lost.key),
						   lost.timestamp)))
		{
			topic->kept += !lost.is_repeat;
			continue;
		}
		topic->extra += !lost.is_repeat;
		current->has_former_keys |= !is_current;
		if (job->task == TASK_MEND)
			lost_key_append(&current->extra, &lost);
	}
	if (current->offset < keys->size)
		return;
	temp_file_clear(keys);
	temp_file_end_writing(&current->extra);
	current->offset = 0;
	current->phase = COMPARISON_DELETING;
}

/* Returns the one of a chunk's schemas that has the definition, and adds it if need be. */
static RecordSchema *
schema_in_chunk(List **schemas, Bytes definition)
{
	RecordSchema *schema;
	ListCell *cell;

	foreach (cell, *schemas)
		if (((RecordSchema *) lfirst(cell))->definition.data == definition.data)
			return lfirst(cell);
	schema = palloc(sizeof(RecordSchema));
	*schema = (RecordSchema){definition};
	*schemas = lappend(*schemas, schema);
	return schema;
}

/*
 * The worker knows the stream's keys with a schema in place of its id. A key of today's schema is
 * given that form, or the worker could not tell that the stream has touched it.
 */
static void
delete_key(ChunkWriter *writer, List **schemas, LostKey lost)
{
	RowReader *reader = current->topics[lost.topic].reader;
	RecordSchema *schema = NULL;
	Bytes json = BYTES_NULL;

	if (row_reader_key_is_current(reader, lost.key))
	{
		Bytes definition = row_reader_key_definition(reader, lost.key);

		json = row_reader_key_as_json(reader, lost.key);
		if (definition.data != NULL)
		{
			schema = schema_in_chunk(schemas, definition);
			lost.key = key_with_schema_id(lost.key, 0);
		}
	}
	chunk_writer_add_lost_key(writer, &lost, schema, json);
}

static void
delete_extra_keys(Relation leaf, CachedRelation *routing)
{
	List *schemas = NIL;
	ChunkWriter *writer;

	if (is_outdated(routing, true))
		return;
	writer = chunk_writer_create(source, job, &current->scan, leaf, false);
	while (current->offset < current->extra.size && !chunk_writer_is_full(writer))
	{
		LostKey lost = lost_key_read(&current->extra, &current->offset);

		delete_key(writer, &schemas, lost);
	}
	chunk_writer_finish(writer, reply);
}

/* ---- The result ---- */

static bool
row_is_to_be_sent(const Record *record)
{
	int topic = topic_index(record->topic);
	KeyHash hash;

	if (topic < 0 || record->key.data == NULL)
		return true;
	hash = hash_of_key(topic, record);
	return !bloom_lacks_element(current->rows_to_send, (unsigned char *) &hash, sizeof(hash));
}

RowFilterByRecord
comparison_row_filter(int64 id)
{
	return current != NULL && current->job == id && current->rows_to_send != NULL
			   ? row_is_to_be_sent
			   : NULL;
}

/* A false positive of this filter only sends a row that the topic has. */
static void
list_rows_to_send(TempFile *differing)
{
	MemoryContext previous = MemoryContextSwitchTo(current->context);
	int64 count = differing->size / (int64) sizeof(KeyHash);

	current->rows_to_send = bloom_create(
		Max(count, Min(count * ROW_FILTER_ROOM, ROW_FILTER_KB * 1024 / 2)), ROW_FILTER_KB, 0);
	for (int64 offset = 0; offset < differing->size; offset += sizeof(KeyHash))
	{
		CHECK_FOR_INTERRUPTS();
		bloom_add_element(current->rows_to_send,
						  (unsigned char *) temp_file_read(differing, offset, sizeof(KeyHash)),
						  sizeof(KeyHash));
	}
	MemoryContextSwitchTo(previous);
}

/*
 * A row that differs in both topics counts once.
 *
 * A consumer may take a key of a former form for the same row as its successor, as after a new
 * schema for the same columns. Deleting the one then removes the other, so all rows follow.
 */
static void
conclude(void)
{
	JoinResult *result = key_join_result(current->join);
	Verification *found = &current->found;

	found->is_compared = true;
	for (int i = 0; i < current->topic_count; i++)
	{
		found->missing = Max(found->missing, result->counts[i].missing);
		found->different = Max(found->different, result->counts[i].different);
		found->foreign = Max(found->foreign, result->counts[i].foreign);
		found->extra = Max(found->extra, current->topics[i].extra);
		found->kept = Max(found->kept, current->topics[i].kept);
		found->lacks_old_records |= topic_reader_lacks_old_records(i);
	}
	current->sends_all = current->has_former_keys && job->cause == CAUSE_REPAIR;
	if (job->task == TASK_MEND && !current->sends_all && result->differing.size > 0)
		list_rows_to_send(&result->differing);
	current->phase = COMPARISON_OVER;
}

static void
step(void)
{
	switch (current->phase)
	{
		case COMPARISON_PREPARING:
			with_routing(prepare);
			break;
		case COMPARISON_OPENING:
			open_topics();
			break;
		case COMPARISON_READING:
			read_both();
			break;
		case COMPARISON_EXTENDING:
			topic_reader_extend();
			current->last_progress = instant_now();
			current->phase = COMPARISON_READING_TAIL;
			break;
		case COMPARISON_READING_TAIL:
			read_tail();
			break;
		case COMPARISON_JOINING:
			while (current->phase == COMPARISON_JOINING && instant_now() < deadline)
				if (!key_join_step(current->join))
					current->phase = COMPARISON_COUNTING;
			break;
		case COMPARISON_COUNTING:
			with_routing(count_lost_keys);
			break;
		case COMPARISON_DELETING:
			if (current->offset < current->extra.size)
				with_routing(delete_extra_keys);
			else
				conclude();
			break;
		case COMPARISON_OVER:
			break;
	}
}

/* After comparison_forget() the reply is empty, and the next request begins again. */
void
comparison_step(ChunkSource *from, const ReaderRequest *request, ReaderReply *answer)
{
	source = from;
	source->is_wanted = NULL;
	job = chunk_source_job(source);
	reply = answer;
	deadline = milliseconds_from_now(STEP_MS);
	if (reply_if_busy(reply, instant_now() < retry_at ? failure : NULL))
		return;
	if (current == NULL || current->job != job->id || current->phase == COMPARISON_OVER)
		begin();

	current->scan.limits = request->limits;
	step();
	if (current == NULL || reply->kind != REPLY_DONE)
		return;
	reply->cursor.before.read = reply->cursor.before.sent =
		current->rows_compared + current->scan.cursor.within.read;
	reply->is_full_scan = current->scan.continues_full_scan;
	reply->needs_touched_keys = job->task == TASK_MEND && current->phase >= COMPARISON_EXTENDING;
	if (current->phase != COMPARISON_OVER)
		return;

	chunk_reader_end();
	reply->at_end = true;
	reply->found = current->found;
	reply->has_rows_to_send =
		job->task == TASK_MEND && (current->sends_all || current->rows_to_send != NULL);
	key_join_close(current->join);
	temp_file_clear(&current->extra);
	if (current->rows_to_send == NULL)
		topic_reader_close();
}

/*
 * plugin.c
 *		The output plugin's callbacks.
 *
 * The plugin runs either inside a worker, which supplies the capture and the sink, or on its own:
 * see standalone.c. It numbers the changes of each transaction, counting those to all tables, since
 * an event's id must not depend on which tables are captured. Then it hands the captured ones to
 * the router.
 *
 * There are no callbacks for streaming or two-phase decoding. Kafka cannot take a record back, so a
 * transaction is published only once it has committed.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "replication/origin.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "common/event_id.h"
#include "compat.h"
#include "options/name_list.h"
#include "plugin/ddl_watch.h"
#include "plugin/historic_cache.h"
#include "plugin/key_drift.h"
#include "plugin/marker.h"
#include "plugin/messages.h"
#include "plugin/plugin.h"
#include "plugin/relation_cache.h"
#include "plugin/router.h"
#include "plugin/standalone.h"
#include "plugin/truncate.h"
#include "plugin/whole_row.h"
#include "shmem/process.h"
#include "shmem/wakeup.h"

#define CHANGES_PER_PROGRESS_CALL 1024

/*
 * A row with TOASTed values counts as this much work, because PostgreSQL has assembled it from any
 * number of chunks without calling us.
 */
#define CHANGES_PER_TOASTED_ROW 64

/* Leaves out changes by their replication origin, and remembers the last origin's result. */
typedef struct OriginFilter
{
	const FilterOptions *options;
	RepOriginId last;
	bool last_is_listed;
} OriginFilter;

typedef struct Plugin
{
	const Capture *capture;
	RecordSink *sink;
	DdlWatch *ddl;
	RelationCache *relations;
	Messages *messages;
	Router *router;
	WholeRows *whole_rows;
	KeyHolders *key_holders;
	RecurringDrift *key_drift;
	RecurringDrift *filter_drift;
	const Takeover *takeover;  /* until this pipeline has published a transaction; or NULL */
	int64 changes_at_takeover; /* seen so far at the connector's last position */
	OriginFilter origins;
	MemoryContext change_context;
	TimestampTz last_commit_time; /* or 0 */

	/* The remaining fields describe the current transaction. */
	ReplayPoint point;
	Attempt attempt;
	uint64 changes;
	int unreported_work;
	bool publishing;
	bool has_ddl;
	bool counts_in_sequence; /* even if it has no record */
	int guc_level;
	Oid published_table;		  /* while one of its changes is being routed */
	TransactionId outbox_row_xid; /* while such a row is being published */
} Plugin;

extern PGDLLEXPORT void _PG_output_plugin_init(OutputPluginCallbacks *callbacks);

static const Capture *hosted_capture = NULL;
static RecordSink *hosted_sink = NULL;
static ChangeWatcher hosted_watcher = NULL;

/* Returns NULL if there is no origin, or it has no name. */
static char *
origin_name(RepOriginId origin)
{
	char *name;

	if (origin == InvalidRepOriginId || origin == DoNotReplicateId)
		return NULL;
	return replorigin_by_oid(origin, true, &name) ? name : NULL;
}

/*
 * Outside a transaction an origin's name cannot be looked up, so any filter leaves the origin out.
 */
static bool
origin_is_left_out_unnamed(const OriginFilter *filter, RepOriginId origin)
{
	return origin != InvalidRepOriginId && filters_origins(filter->options);
}

/*
 * This is asked at each change, because a transaction's first snapshot does not show an origin that
 * the transaction itself creates.
 */
static bool
origin_is_left_out(OriginFilter *filter, RepOriginId origin)
{
	const char *name;

	if (likely(!origin_is_left_out_unnamed(filter, origin)))
		return false;
	if (filter->options->origin == ORIGIN_NONE)
		return true;
	if (origin != filter->last)
	{
		if ((name = origin_name(origin)) == NULL)
			return false;
		filter->last = origin;
		filter->last_is_listed = name_is_listed(filter->options->excluded_origins, name);
	}
	return filter->last_is_listed;
}

/*
 * Tells the sink to pass over the events that a Debezium connector had sent of the transaction in
 * which it stopped. Those changes are still routed, so that transaction metadata counts them. Call
 * this before the records of each change, whether or not the change has any.
 */
static void
pass_over_connectors_events(Plugin *plugin, const ReorderBufferTXN *txn, XLogRecPtr lsn)
{
	const Takeover *takeover = plugin->takeover;
	RecordSink *sink = plugin->sink;
	uint64 number = plugin->changes;
	int64 later_changes;

	if (txn->xid != takeover->xid || lsn > takeover->change_lsn)
		return;

	/* The rows of a COPY share a position. */
	plugin->changes_at_takeover += lsn == takeover->change_lsn;
	later_changes = takeover->changes_at_lsn - plugin->changes_at_takeover;

	/*
	 * All records of one change have the same offset in the connector. So of the last change that
	 * it reached, the tombstone may not have been sent, and only the first record is passed over.
	 */
	if (lsn < takeover->change_lsn || later_changes > 0)
		sink->pass_over(sink, (EventPosition){txn->final_lsn, event_ordinal(number + 1, 0) - 1});
	else if (later_changes == 0)
		sink->pass_over(sink, (EventPosition){txn->final_lsn, event_ordinal(number, PART_CHANGE)});
	else if (number == 1)
		sink->pass_over(sink, (EventPosition){txn->final_lsn, 0});
}

void
plugin_host(const Capture *capture, RecordSink *sink, ChangeWatcher watcher)
{
	hosted_watcher = watcher;
	hosted_capture = capture;
	hosted_sink = sink;
}

bool
plugin_interrupted_event(const LogicalDecodingContext *decoding, Interruption *interruption)
{
	const Plugin *plugin = decoding->output_plugin_private;

	interruption->table = plugin->published_table;
	interruption->row_xid = plugin->outbox_row_xid;
	return router_interrupted_event(plugin->router, &interruption->event);
}

static void
create_plugin(LogicalDecodingContext *decoding)
{
	Plugin *plugin = palloc0(sizeof(Plugin));
	const Capture *capture = hosted_capture ? hosted_capture : standalone_read_capture(decoding);

	encode_require_convertible_encoding();
	plugin->sink = hosted_sink ? hosted_sink : standalone_create_sink(decoding);
	plugin->capture = capture;
	plugin->ddl = ddl_watch_create(capture, plugin->sink);
	plugin->relations = relation_cache_create(capture, ROWS_FROM_WAL);
	relation_cache_claim_topics(plugin->relations);
	plugin->messages = messages_create(capture);
	plugin->router = router_create(capture, get_database_name(MyDatabaseId), plugin->sink);
	plugin->whole_rows = whole_rows_create(plugin->router, plugin->sink, &plugin->point);
	plugin->key_holders = key_holders_create();
	plugin->key_drift = recurring_drift_create(plugin->sink);
	plugin->filter_drift = recurring_drift_create(plugin->sink);
	router_follow_keys(plugin->router, plugin->key_holders);
	plugin->origins.options = &capture->options->filters;
	plugin->takeover = capture->takeover;
	if (capture->takeover != NULL)
		router_pass_transaction(plugin->router, capture->takeover->last_commit);
	plugin->change_context =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc change", ALLOCSET_DEFAULT_SIZES);
	decoding->output_plugin_private = plugin;
}

/*
 * Creates the plugin in a transaction that sees the present catalog, keeping CurrentMemoryContext.
 */
static void
start_plugin(LogicalDecodingContext *decoding)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	if (IsTransactionState())
		create_plugin(decoding);
	else
	{
		bool was_flagged = process_flag_as_decoding(false);

		StartTransactionCommand();
		MemoryContextSwitchTo(context);
		create_plugin(decoding);
		CommitTransactionCommand();
		MemoryContextSwitchTo(context);
		CurrentResourceOwner = owner;
		(void) process_flag_as_decoding(was_flagged);
	}

	/* The caches now show the present catalog, which decoding would take for the historic one. */
	InvalidateSystemCaches();
}

static void
on_startup(LogicalDecodingContext *decoding, OutputPluginOptions *options, bool creating_slot)
{
	MemoryContext previous;

	options->output_type = OUTPUT_PLUGIN_TEXTUAL_OUTPUT;

	/*
	 * The rows of a rewrite are never published. We ask for them so that the sink's progress
	 * callback goes on being called, however long PostgreSQL takes to go through them.
	 */
	options->receive_rewrites = true;
	compat_allow_discarded_transactions(decoding->reorder);
	if (creating_slot)
		return;
	previous = MemoryContextSwitchTo(decoding->context);
	start_plugin(decoding);
	historic_cache_start(decoding);
	MemoryContextSwitchTo(previous);
}

static void
on_begin(LogicalDecodingContext *decoding, ReorderBufferTXN *txn)
{
	Plugin *plugin = decoding->output_plugin_private;

	replay_point_advance(&plugin->point, decoding->reorder, txn);
	plugin->changes = 0;
	plugin->unreported_work = 0;
	plugin->publishing = plugin->counts_in_sequence = false;

	/* An origin's id may have been given to another origin since the last transaction. */
	plugin->origins.last = InvalidRepOriginId;
	plugin->has_ddl = ddl_watch_begin(plugin->ddl, txn, decoding->snapshot_builder);
	historic_cache_rewind(txn);
}

static void
begin_routing(Plugin *plugin, const SourceTransaction *source)
{
	plugin->attempt = (Attempt){plugin->router, plugin->sink, source->xid, source->commit_time};
	router_begin_transaction(plugin->router, source);
}

/*
 * Begins the transaction in the router. That is put off until the first published change, since
 * most transactions may have none.
 */
static void
begin_publishing(Plugin *plugin, const ReorderBufferTXN *txn, XLogRecPtr first_change)
{
	SourceTransaction source = {
		.xid = txn->xid,
		.first_change = first_change,
		.commit_lsn = txn->final_lsn,
		.commit_end = txn->end_lsn,
		.commit_time = txn->xact_time.commit_time,
		.origin_lsn = txn->origin_lsn,
	};

	if (plugin->publishing)
		return;
	source.origin = origin_name(txn->origin_id);
	if (hosted_sink == NULL)
		plugin->guc_level = encode_pin_settings_locally();
	plugin->publishing = true;
	plugin->last_commit_time = source.commit_time;
	begin_routing(plugin, &source);
}

/* Announces the schema changes that no row change has announced. Each counts as one more change. */
static void
finish_ddl(Plugin *plugin, const ReorderBufferTXN *txn)
{
	MemoryContext previous = MemoryContextSwitchTo(plugin->change_context);
	List *changes = ddl_watch_end(plugin->ddl);
	ListCell *cell;

	foreach (cell, changes)
	{
		begin_publishing(plugin, txn, txn->final_lsn);
		router_announce(plugin->router, ++plugin->changes, lfirst(cell));
	}
	MemoryContextSwitchTo(previous);
	MemoryContextReset(plugin->change_context);
}

static void
on_commit(LogicalDecodingContext *decoding, ReorderBufferTXN *txn, XLogRecPtr commit_lsn)
{
	Plugin *plugin = decoding->output_plugin_private;

	historic_cache_follow(commit_lsn);
	if (plugin->has_ddl)
		finish_ddl(plugin, txn);
	if (plugin->publishing)
		key_drift_end_transaction(plugin->key_drift, plugin->key_holders, txn->end_lsn);
	if (plugin->publishing)
		router_end_transaction(plugin->router, plugin->changes);
	else if (plugin->counts_in_sequence)
		router_pass_transaction(plugin->router, txn->end_lsn);

	/*
	 * We have published a transaction, perhaps one that the connector had sent too. Whatever the
	 * connector sent after that one must now be sent again, or consumers would end with the older
	 * values. So nothing more is passed over.
	 */
	if (plugin->publishing)
		plugin->takeover = NULL;
	if (plugin->publishing && hosted_sink == NULL)
		AtEOXact_GUC(false, plugin->guc_level);
	OutputPluginUpdateProgress(decoding, !plugin->publishing);
}

/* Calls the sink's progress callback at intervals, also while no records are being made. */
static void
count_work(Plugin *plugin, int changes)
{
	if (likely((plugin->unreported_work += changes) < CHANGES_PER_PROGRESS_CALL))
		return;
	plugin->unreported_work = 0;
	plugin->sink->progress(plugin->sink);
}

static void
count_change(Plugin *plugin, const ReorderBufferTXN *txn, XLogRecPtr lsn)
{
	plugin->changes++;
	count_work(plugin, 1);
	if (unlikely(plugin->takeover != NULL))
		pass_over_connectors_events(plugin, txn, lsn);
}

static void
route_change(Plugin *plugin, Relation relation, CachedRelation *entry, const Change *change)
{
	plugin->published_table = entry->published_as;
	if (likely(!plugin->sink->takes_unencoded))
		relation_route(entry, plugin->router, *change);
	else
	{
		Attempt attempt = plugin->attempt;

		attempt.row_xid = plugin->outbox_row_xid;
		unencodable_route_change(&attempt, relation, entry, change);
	}
	plugin->published_table = InvalidOid;
}

/*
 * Gives the row filter what it needs to judge a change. Returns false if that cannot be done. The
 * change is then held back, since its row may be outside the filter, and left to a repair.
 */
static bool
prepare_filter(Plugin *plugin, const ReorderBufferTXN *txn, Relation relation,
			   const CachedRelation *entry, Change *change, bool may_lack_values)
{
	bool is_too_new = row_filter_is_too_new(entry->row_filter);

	if (change->operation == OPERATION_TRUNCATE || (!is_too_new && !may_lack_values))
		return true;
	if (!is_too_new && (change->tested_row = whole_row_for_filter(plugin->whole_rows, relation,
																  entry, change)) != NULL)
		return true;
	if (recurring_drift_is_news(plugin->filter_drift, entry->published_as, is_too_new,
								txn->end_lsn))
		recurring_drift_report(
			plugin->filter_drift, is_too_new,
			(Problem){REASON_UNPUBLISHED_CHANGE, entry->published_as,
					  psprintf("a change of table %s was not sent, because %s",
							   qualified_table_name(entry->published_as),
							   is_too_new ? "its row filter does not fit the columns of that time"
										  : "a large value that its row filter reads was gone"),
					  "", entry->table ? MEND_COMPARISON : MEND_NONE});
	return false;
}

/* A row that comes into a filter has no earlier record that could stand for a placeholder. */
static bool
wants_large_values(const CachedRelation *entry, const Change *change)
{
	return entry->table != NULL &&
		   (entry->table->options->fetch_toast ||
			(entry->row_filter != NULL &&
			 (change->old_row != NULL || !row_filter_sees_old_rows(entry->row_filter))));
}

static void
publish(Plugin *plugin, const ReorderBufferTXN *txn, Relation relation, CachedRelation *entry,
		Change *change, bool may_lack_values)
{
	const SchemaChange *new_shape =
		unlikely(plugin->has_ddl)
			? ddl_watch_note_published(plugin->ddl, entry->relid, entry->published_as)
			: NULL;

	begin_publishing(plugin, txn, change->lsn);
	if (new_shape != NULL)
		router_announce(plugin->router, plugin->changes - 1, new_shape);
	if (unlikely(entry->row_filter != NULL) &&
		!prepare_filter(plugin, txn, relation, entry, change, may_lack_values))
		return;
	if (unlikely(may_lack_values) && wants_large_values(entry, change))
		whole_row_complete_update(plugin->whole_rows, relation, entry, change, plugin->changes);
	if (hosted_watcher != NULL)
		hosted_watcher(relation, change);
	if (router_begin_change(plugin->router, plugin->changes))
	{
		route_change(plugin, relation, entry, change);
		router_end_change(plugin->router);

		/* A filter may have dropped this row, or another of its transaction. */
		if (entry->outbox != NULL && entry->row_filter == NULL && plugin->sink->outbox_row_enqueued)
			plugin->sink->outbox_row_enqueued(entry->relid, plugin->outbox_row_xid, txn->end_lsn);
	}
	if (hosted_watcher != NULL)
		hosted_watcher(relation, NULL);
}

static const Row *
deform(HeapTuple tuple, Relation relation, Row *row)
{
	if (tuple == NULL)
		return NULL;
	heap_deform_tuple(tuple, RelationGetDescr(relation), row->values, row->nulls);
	return row;
}

static int
operation_of(const ReorderBufferChange *change)
{
	if (change->action == REORDER_BUFFER_CHANGE_INSERT)
		return OPERATION_INSERT;
	return change->action == REORDER_BUFFER_CHANGE_UPDATE ? OPERATION_UPDATE : OPERATION_DELETE;
}

/* This is the harm that was done. monitor/identities.c warns for as long as its cause lasts. */
static void
warn_of_missing_identity(Plugin *plugin, CachedRelation *entry)
{
	const char *message = psprintf("an update or a delete of table %s did not say which row it "
								   "affected, because the table had no replica identity",
								   qualified_table_name(entry->relid));

	entry->warned = true;
	plugin->sink->warn(plugin->sink, &(Problem){REASON_REPLICA_IDENTITY_MISSING, entry->relid,
												message, "", MEND_COMPARISON});
}

/* Only inserts into an outbox are events. Returns false if the update is to raise an error. */
static bool
pass_over_outbox_update(Plugin *plugin, CachedRelation *entry)
{
	int behavior = outbox_options(entry->outbox)->outbox.update_behavior;

	if (behavior != UPDATE_FATAL && !entry->warned)
		plugin->sink->warn(
			plugin->sink,
			&(Problem){behavior == UPDATE_ERROR ? REASON_OUTBOX_UPDATED : REASON_NONE, entry->relid,
					   psprintf("a row of outbox table %s was updated, which publishes nothing",
								qualified_table_name(entry->relid)),
					   "Insert another event instead."});
	entry->warned = true;
	return behavior != UPDATE_FATAL;
}

/*
 * As in Debezium, a change that only our options leave out still puts its transaction in the
 * metadata.
 */
static void
note_withheld_change(Plugin *plugin, const ReorderBufferTXN *txn, XLogRecPtr lsn)
{
	plugin->counts_in_sequence = true;
	if (plugin->capture->options->transaction_metadata)
		begin_publishing(plugin, txn, lsn);
}

/* Returns whether the change is to be published, and does the bookkeeping for one that is not. */
static inline bool
takes_operation(Plugin *plugin, const ReorderBufferTXN *txn, const CachedRelation *entry,
				const Change *change, const ReorderBufferChange *decoded)
{
	if (origin_is_left_out(&plugin->origins, txn->origin_id) ||
		origin_is_left_out(&plugin->origins, decoded->origin_id))
		return false;
	plugin->counts_in_sequence |= entry->outbox != NULL;
	if ((entry->operations & change->operation) ||
		(change->operation == OPERATION_UPDATE && decoded->data.tp.oldtuple != NULL &&
		 entry->follows_keys))
		return true;
	if (plugin->has_ddl && entry->table == NULL && entry->outbox == NULL)
		ddl_watch_note_unpublished(plugin->ddl, entry->relid);
	if (entry->withheld_operations & change->operation)
		note_withheld_change(plugin, txn, change->lsn);
	return false;
}

static void
act_on_change(Plugin *plugin, const ReorderBufferTXN *txn, Relation relation,
			  ReorderBufferChange *decoded)
{
	Change change = {operation_of(decoded), decoded->lsn};
	HeapTuple old_row = compat_change_tuple(decoded->data.tp.oldtuple);
	HeapTuple new_row = compat_change_tuple(decoded->data.tp.newtuple);
	CachedRelation *entry = relation_cache_get(plugin->relations, relation, txn->final_lsn);
	RowMarks marks;

	wakeup_note_table(entry->relid, entry->operations == 0);
	if (!takes_operation(plugin, txn, entry, &change, decoded))
		return;
	if (change.operation & OPERATIONS_NEEDING_IDENTITY)
	{
		if (entry->outbox != NULL && pass_over_outbox_update(plugin, entry))
			return;
		if (entry->table != NULL && unlikely(entry->table->chosen_key.is_unlogged))
		{
			key_drift_note_unlogged(plugin->key_drift, relation, entry, txn->end_lsn);

			/* Such a delete would say nothing, and a compacted topic would reject its null key. */
			if (change.operation == OPERATION_DELETE && old_row == NULL)
				return;
		}
		else if (unlikely(!entry->has_identity) && !entry->warned)
			warn_of_missing_identity(plugin, entry);
	}
	change.old_row = deform(old_row, relation, &entry->old_row);
	change.new_row = deform(new_row, relation, &entry->new_row);
	if (entry->table != NULL && unlikely(entry->table->chosen_key.is_deferrable) &&
		!entry->table->chosen_key.is_unlogged)
	{
		marks = key_holders_mark(relation, old_row, change.old_row, change.new_row);
		change.marks = &marks;
	}
	plugin->outbox_row_xid = entry->outbox ? decoded->txn->xid : InvalidTransactionId;
	publish(plugin, txn, relation, entry, &change,
			change.operation == OPERATION_UPDATE && new_row != NULL &&
				HeapTupleHasExternal(new_row));
	plugin->outbox_row_xid = InvalidTransactionId;
}

static void
on_change(LogicalDecodingContext *decoding, ReorderBufferTXN *txn, Relation relation,
		  ReorderBufferChange *decoded)
{
	Plugin *plugin = decoding->output_plugin_private;
	MemoryContext previous = MemoryContextSwitchTo(plugin->change_context);
	HeapTuple new_row = compat_change_tuple(decoded->data.tp.newtuple);

	if (new_row != NULL && unlikely(HeapTupleHasExternal(new_row)))
		count_work(plugin, CHANGES_PER_TOASTED_ROW);

	/* The rows of a rewrite are not changes, and so are not numbered. */
	if (likely(!OidIsValid(relation->rd_rel->relrewrite)))
	{
		count_change(plugin, txn, decoded->lsn);
		act_on_change(plugin, txn, relation, decoded);
	}
	else
	{
		count_work(plugin, 1);
		if (plugin->has_ddl)
			ddl_watch_note_rewrite(plugin->ddl, RelationGetRelid(relation));
	}
	MemoryContextSwitchTo(previous);
	MemoryContextReset(plugin->change_context);
}

/*
 * A message that is not transactional counts as a transaction of its own, at the start of its WAL
 * record. That record has no time, so the latest known commit time is used.
 */
static void
begin_lone_message(Plugin *plugin, const XLogReaderState *reader)
{
	SourceTransaction source = {
		.commit_lsn = reader->ReadRecPtr,
		.commit_end = reader->EndRecPtr,
		.commit_time = plugin->last_commit_time ? plugin->last_commit_time : GetCurrentTimestamp(),
	};

	begin_routing(plugin, &source);
}

static void
act_on_message(LogicalDecodingContext *decoding, const ReorderBufferTXN *txn, XLogRecPtr lsn,
			   bool transactional, const char *prefix, Size size, const char *content)
{
	Plugin *plugin = decoding->output_plugin_private;
	Message message = {prefix, {content, (int) size}, lsn, .number = 1};
	MessageKind kind;

	if (transactional)
	{
		count_change(plugin, txn, lsn);
		message.number = plugin->changes;
	}
	kind = messages_classify(plugin->messages, &message,
							 transactional ? txn->xid : InvalidTransactionId);
	if (transactional
			? origin_is_left_out(&plugin->origins, txn->origin_id)
			: origin_is_left_out_unnamed(&plugin->origins, XLogRecGetOrigin(decoding->reader)))
		kind = MESSAGE_IGNORED;
	if (kind == MESSAGE_REJECTED && plugin->sink->reject)
		plugin->sink->reject(plugin->sink);
	if (kind != MESSAGE_REJECTED && kind != MESSAGE_IGNORED)
	{
		if (transactional)
			begin_publishing(plugin, txn, lsn);
		else
			begin_lone_message(plugin, decoding->reader);
		if (transactional && plugin->sink->takes_unencoded)
			unencodable_route_message(&plugin->attempt, plugin->messages, &message, kind);
		else
			messages_route(plugin->messages, plugin->router, &message, kind);
	}
}

/*
 * A marker stands for changes that the worker has left out of the reorder buffer. This does what
 * takes_operation() would have done for them.
 */
static void
act_on_marker(Plugin *plugin, const ReorderBufferTXN *txn, XLogRecPtr lsn, const Marker *marker)
{
	historic_cache_follow(lsn);
	plugin->changes += marker->changes;
	count_work(plugin, 1);
	if (plugin->has_ddl && OidIsValid(marker->table))
		ddl_watch_note_rewrite(plugin->ddl, marker->table);
	if (origin_is_left_out(&plugin->origins, txn->origin_id) ||
		origin_is_left_out(&plugin->origins, marker->origin))
		return;
	if (plugin->has_ddl && OidIsValid(marker->table))
		ddl_watch_note_unpublished(plugin->ddl, marker->table);
	if (marker->first_withheld != InvalidXLogRecPtr)
		note_withheld_change(plugin, txn, marker->first_withheld);
}

static void
on_message(LogicalDecodingContext *decoding, ReorderBufferTXN *txn, XLogRecPtr lsn,
		   bool transactional, const char *prefix, Size size, const char *content)
{
	Plugin *plugin = decoding->output_plugin_private;
	MemoryContext previous = MemoryContextSwitchTo(plugin->change_context);
	const Marker *marker = marker_from_message(prefix, content);

	if (marker != NULL)
		act_on_marker(plugin, txn, lsn, marker);
	else
		act_on_message(decoding, txn, lsn, transactional, prefix, size, content);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(plugin->change_context);
}

static void
on_truncate(LogicalDecodingContext *decoding, ReorderBufferTXN *txn, int count,
			Relation relations[], ReorderBufferChange *decoded)
{
	Plugin *plugin = decoding->output_plugin_private;
	MemoryContext previous = MemoryContextSwitchTo(plugin->change_context);
	Truncation truncation = truncation_begin(plugin->sink, relations, count);

	for (int i = 0; i < count; i++)
	{
		Change change = {OPERATION_TRUNCATE, decoded->lsn};
		CachedRelation *entry;

		count_change(plugin, txn, decoded->lsn);
		entry = relation_cache_get(plugin->relations, relations[i], txn->final_lsn);
		if (takes_operation(plugin, txn, entry, &change, decoded) &&
			truncation_prepare(&truncation, relations[i], entry))
			publish(plugin, txn, relations[i], entry, &change, false);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextReset(plugin->change_context);
}

void
_PG_output_plugin_init(OutputPluginCallbacks *callbacks)
{
	callbacks->startup_cb = on_startup;
	callbacks->begin_cb = on_begin;
	callbacks->change_cb = on_change;
	callbacks->truncate_cb = on_truncate;
	callbacks->message_cb = on_message;
	callbacks->commit_cb = on_commit;
}

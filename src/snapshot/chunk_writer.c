/*
 * chunk_writer.c
 *		Turns rows into the records of a reader's reply, by way of the stream's own routing.
 *
 * Routing is prepared anew for each chunk, under the table's lock, so it follows any DDL.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "common/clock.h"
#include "common/transaction.h"
#include "compat.h"
#include "plugin/relation_cache.h"
#include "shmem/crash_counter.h"
#include "snapshot/chunk_writer.h"
#include "snapshot/condition.h"
#include "snapshot/leaf_table.h"

/* A change to the table may have to wait for a chunk, so one is small and quickly read. */
#define CHUNK_BYTES (512 * 1024)
#define CHUNK_MS 10
#define ROWS_PER_CLOCK_READING 32

/* A buffer that one large row has grown past this is given back. */
#define BUFFER_KEEP_LIMIT (8 * CHUNK_BYTES)

struct ChunkWriter
{
	RecordSink sink; /* first, so that the sink's callback finds the rest */
	Relation part;
	CachedRelation *routing;
	Router *router;
	SnapshotRead read;
	SnapshotMarker usual_marker;
	EState *executor;
	ExprState *condition;

	uint64 streamed_from; /* or 0 */
	bool updates_are_streamed;
	uint64 next_xid;

	int row_limit;
	Instant deadline;
	RowCounts counts;
	bool has_failed; /* on a row, which may have left routing half prepared */
	StringInfoData topics;
	int topic_count;
	StringInfoData schemas;
	int schema_count;

	ItemPointerData last_place;
	int last_offset;
	SnapshotMarker last_marker;

	Oid user;
	int security_context;
	int guc_level;
};

static StringInfoData records;
static bool at_row = false;
static const ChunkWriter *encoding = NULL;

bool
chunk_writer_was_interrupted(void)
{
	bool interrupted = at_row;

	at_row = false;
	return interrupted;
}

bool
chunk_writer_interrupted_event(Interruption *interruption)
{
	const ChunkWriter *writer = encoding;

	encoding = NULL;
	if (writer == NULL)
		return false;
	*interruption = (Interruption){.table = writer->routing->published_as};
	(void) router_interrupted_event(writer->router, &interruption->event);
	return true;
}

static inline void
put_schema(ChunkWriter *writer, RecordSchema *schema)
{
	if (schema == NULL || schema->sink_handle != 0)
		return;
	message_put_counted(&writer->schemas, schema->definition);
	schema->sink_handle = ++writer->schema_count;
}

static void
put_record(RecordSink *sink, const Record *record)
{
	ChunkWriter *writer = (ChunkWriter *) sink;

	if (record->topic->sink_handle == 0)
	{
		message_put_topic(&writer->topics, record->topic);
		record->topic->sink_handle = ++writer->topic_count;
	}
	put_schema(writer, record->key_schema);
	put_schema(writer, record->value_schema);
	message_put_record(&records, record, (int) record->topic->sink_handle - 1);
}

static void
reset_records(void)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	if (records.maxlen > BUFFER_KEEP_LIMIT)
		pfree(records.data);
	if (records.maxlen > BUFFER_KEEP_LIMIT || records.data == NULL)
		initStringInfo(&records);
	resetStringInfo(&records);
	MemoryContextSwitchTo(previous);
}

static const Options *
options_of(const CachedRelation *routing)
{
	return routing->outbox ? outbox_options(routing->outbox) : routing->table->options;
}

/* An outbox's rows do not wait for the stream, which initial_only ends as soon as they are sent. */
static bool
stream_brings_inserts(const ChunkSource *source, const CachedRelation *routing)
{
	return (routing->operations & OPERATION_INSERT) &&
		   (routing->outbox == NULL ||
			source->capture->options->snapshot_mode != SNAPSHOT_MODE_INITIAL_ONLY);
}

/* A row whose update a filter leaves out would otherwise never be sent. */
static bool
stream_brings_updates(const CachedRelation *routing, Relation part)
{
	return routing->table != NULL && (routing->operations & OPERATION_UPDATE) &&
		   part->rd_rel->relreplident == REPLICA_IDENTITY_FULL &&
		   !routing->table->skips_unchanged && !filters_origins(&routing->table->options->filters);
}

/* A tenth of a second's rows at a time keeps the rate even. */
static int
row_limit_of(const Options *options)
{
	int rate = options->snapshot_rows_per_second;

	return rate > 0 ? Min(Max(rate / 10, 1), options->snapshot_chunk_rows)
					: options->snapshot_chunk_rows;
}

/*
 * Sinks that keep the record with the highest LSN must prefer a change to a row that was read, so
 * a row has the slot's first position, or as Debezium's incremental ones none.
 */
static void
begin_routing(ChunkWriter *writer, const ChunkSource *source, const SnapshotJob *job,
			  const ReaderRequest *request)
{
	bool requested = job->cause == CAUSE_REQUEST;

	writer->usual_marker = requested ? MARKER_INCREMENTAL : MARKER_TRUE;
	writer->read = (SnapshotRead){GetCurrentTimestamp(), .marker = writer->usual_marker};
	writer->read.row =
		(RowVersion){job->id, RelationGetRelid(writer->part), writer->part->rd_rel->relfilenode};
	if (!requested)
	{
		writer->read.lsn = source->start_lsn;
		writer->read.xid = writer->next_xid;
		if (request->kind == REQUEST_ROWS && snapshot_cursor_total(&request->cursor).sent == 0)
			writer->read.marker = request->none_sent ? MARKER_FIRST : MARKER_FIRST_IN_TABLE;
	}
	writer->router = router_create(source->capture, source->database_name, &writer->sink);
	router_begin_snapshot(writer->router, &writer->read);
}

/* A condition may call the owner's functions, which must not run as a superuser. */
static void
become_owner(ChunkWriter *writer)
{
	GetUserIdAndSecContext(&writer->user, &writer->security_context);
	SetUserIdAndSecContext(writer->part->rd_rel->relowner, writer->security_context |
															   SECURITY_LOCAL_USERID_CHANGE |
															   SECURITY_RESTRICTED_OPERATION);
	writer->guc_level = NewGUCNestLevel();
}

ChunkWriter *
chunk_writer_create(const ChunkSource *source, const SnapshotJob *job, const ReaderRequest *request,
					Relation part, bool keyless)
{
	ChunkWriter *writer = palloc0(sizeof(ChunkWriter));
	RowOrigin origin = job->cause == CAUSE_REQUEST ? ROWS_FROM_WAL : ROWS_FROM_SNAPSHOT;
	CachedRelation *routing =
		relation_cache_get(relation_cache_create(source->capture, origin), part, 0);

	if (routing->table == NULL && routing->outbox == NULL)
		return NULL;
	writer->sink.enqueue = put_record;
	writer->sink.takes_unencoded = request->takes_unencoded;
	writer->sink.set_current_event = crash_counter_follows_crash() ? crash_counter_set_event : NULL;
	writer->part = part;
	writer->routing = routing;
	writer->row_limit = row_limit_of(options_of(routing));
	writer->next_xid = xid_next();
	if (stream_brings_inserts(source, routing))
		writer->streamed_from = part_streamed_from(job, RelationGetRelid(part));

	/* With a key, sending an updated row again does no harm, and brings its TOASTed values. */
	writer->updates_are_streamed = keyless && stream_brings_updates(routing, part);
	initStringInfo(&writer->topics);
	initStringInfo(&writer->schemas);
	reset_records();
	begin_routing(writer, source, job, request);

	become_owner(writer);
	writer->executor = CreateExecutorState();
	if (job->condition != NULL)
		writer->condition =
			condition_prepare(job->condition, part, get_rel_name(job->table), writer->executor);
	writer->deadline = milliseconds_from_now(CHUNK_MS);
	return writer;
}

static bool
is_streamed(const ChunkWriter *writer, TupleTableSlot *slot)
{
	HeapTupleHeader row;

	if (writer->streamed_from == 0 || !TTS_IS_BUFFERTUPLE(slot))
		return false;
	row = ExecFetchSlotHeapTuple(slot, false, NULL)->t_data;
	return xid_before(HeapTupleHeaderGetXmin(row), writer->next_xid) >= writer->streamed_from &&
		   (writer->updates_are_streamed || !(row->t_infomask & HEAP_UPDATED));
}

/* Routing takes a pointer into the TOAST table for a value that the WAL lacks. */
static const Row *
whole_row(const ChunkWriter *writer, TupleTableSlot *slot)
{
	TupleDesc columns = slot->tts_tupleDescriptor;
	const Row *row = &writer->routing->new_row;

	slot_getallattrs(slot);
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Datum value = slot->tts_values[i];

		row->nulls[i] = slot->tts_isnull[i] || column->attisdropped;
		if (!row->nulls[i] && column->attlen == -1 &&
			VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)))
			value =
				PointerGetDatum(detoast_external_attr((struct varlena *) DatumGetPointer(value)));
		row->values[i] = value;
	}
	return row;
}

static void
set_marker(ChunkWriter *writer, SnapshotMarker marker)
{
	if (marker == writer->read.marker)
		return;
	writer->read.marker = marker;
	router_begin_snapshot(writer->router, &writer->read);
}

static void
route_or_set_aside(ChunkWriter *writer, const Row *row)
{
	Attempt attempt = {writer->router, &writer->sink};
	const char *error = NULL;

	if (likely(!writer->sink.takes_unencoded))
		relation_route_snapshot(writer->routing, writer->router, row);
	else
		error = unencodable_try_row(&attempt, writer->routing, row);
	if (likely(error == NULL))
		return;
	records.len = writer->last_offset;
	writer->has_failed = true;
	unencodable_put_row(&attempt, writer->part, writer->routing, row, error);
}

/* Returns false if the publication's row filter leaves it out, or an operator has skipped it. */
static bool
write_row(ChunkWriter *writer, TupleTableSlot *slot)
{
	MemoryContext previous = MemoryContextSwitchTo(GetPerTupleMemoryContext(writer->executor));
	const Row *row = whole_row(writer, slot);
	bool passes;

	writer->read.row.place = slot->tts_tid;
	if (TTS_IS_BUFFERTUPLE(slot))
		writer->read.row.xmin =
			HeapTupleHeaderGetRawXmin(ExecFetchSlotHeapTuple(slot, false, NULL)->t_data);
	passes =
		row_filter_passes(writer->routing->row_filter, row) && router_begin_row(writer->router);
	if (passes)
	{
		writer->last_place = slot->tts_tid;
		writer->last_offset = records.len;
		writer->last_marker = writer->read.marker;
		encoding = writer;
		route_or_set_aside(writer, row);
		router_end_change(writer->router);
		encoding = NULL;
	}
	MemoryContextSwitchTo(previous);
	return passes;
}

void
chunk_writer_add(ChunkWriter *writer, TupleTableSlot *slot)
{
	ExprContext *context = GetPerTupleExprContext(writer->executor);

	CHECK_FOR_INTERRUPTS();
	writer->counts.read++;
	if (is_streamed(writer, slot))
		return;

	at_row = true;
	context->ecxt_scantuple = slot;
	if (ExecQual(writer->condition, context) && write_row(writer, slot))
	{
		writer->counts.sent++;
		set_marker(writer, writer->usual_marker);
	}
	at_row = false;
	ResetExprContext(context);
}

bool
chunk_writer_is_full(ChunkWriter *writer)
{
	int64 rows = writer->counts.read;

	if (rows >= writer->row_limit || records.len >= CHUNK_BYTES || writer->has_failed)
		return true;
	return rows > 0 && (writer->condition != NULL || rows % ROWS_PER_CLOCK_READING == 0) &&
		   instant_now() >= writer->deadline;
}

bool
chunk_writer_can_mark_last(const ChunkWriter *writer, bool of_all, ItemPointerData *place)
{
	*place = writer->last_place;
	return writer->counts.sent > 0 && !writer->has_failed &&
		   writer->usual_marker != MARKER_INCREMENTAL &&
		   (writer->last_marker != MARKER_FIRST || of_all);
}

void
chunk_writer_mark_last(ChunkWriter *writer, TupleTableSlot *slot, bool of_all)
{
	records.len = writer->last_offset;
	set_marker(writer, of_all ? MARKER_LAST : MARKER_LAST_IN_TABLE);
	at_row = true;
	(void) write_row(writer, slot);
	at_row = false;
}

void
chunk_writer_finish(ChunkWriter *writer, ReaderReply *reply)
{
	FreeExecutorState(writer->executor);
	AtEOXact_GUC(false, writer->guc_level);
	SetUserIdAndSecContext(writer->user, writer->security_context);

	reply->rows_per_second = options_of(writer->routing)->snapshot_rows_per_second;
	reply->rows_read = (int) writer->counts.read;
	reply->rows_sent = (int) writer->counts.sent;
	reply->published_as = writer->routing->published_as;
	reply->topics = (Bytes){writer->topics.data, writer->topics.len};
	reply->schemas = (Bytes){writer->schemas.data, writer->schemas.len};
	reply->records = (Bytes){records.data, records.len};
}

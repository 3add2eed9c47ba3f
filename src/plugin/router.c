/*
 * router.c
 *		Turns a change into records: an event, a tombstone after a delete, and a delete with an
 *		insert where an update moves a row to another key.
 */
#include "postgres.h"

#include "access/transam.h"
#include "common/hashfn.h"

#include "common/event_id.h"
#include "common/row_key.h"
#include "format/format.h"
#include "plugin/router.h"
#include "route/envelope.h"
#include "route/flatten.h"
#include "route/lost_row.h"
#include "route/side_topic.h"

/*
 * A transaction's changes are numbered from 1. Its BEGIN record comes before them, and END after.
 */
#define NUMBER_OF_BEGIN 0

struct Router
{
	RecordSink *sink;
	Envelope *envelope;
	const Capture *capture;
	SideTopic *messages;
	SideTopic *schema_changes;	   /* or NULL */
	TransactionMetadata *metadata; /* or NULL */
	KeyHolders *holders;		   /* or NULL */
	bool counts_events;
	XLogRecPtr commit_lsn;
	uint64 change_number;
	const SnapshotRead *snapshot; /* NULL for the stream */
	char event_id[EVENT_ID_LENGTH + 1];
	EventPart first_part; /* of the event that is being encoded */
	bool encoding;
	StringInfoData old_key;
	StringInfoData new_key;
	StringInfoData value;
	EventStamp stamp;
	FormatBuffers converted;
};

Router *
router_create(const Capture *capture, const char *database_name, RecordSink *sink)
{
	Router *router = palloc0(sizeof(Router));

	router->sink = sink;
	router->capture = capture;
	router->envelope = envelope_create(capture->options, database_name);
	if (capture->options->transaction_metadata)
		router->metadata = transaction_metadata_create(capture->options);
	if (capture->options->schema_changes)
		router->schema_changes = schema_change_topic(capture->options);
	router->messages = message_topic(capture->options);
	initStringInfo(&router->old_key);
	initStringInfo(&router->new_key);
	initStringInfo(&router->value);
	router->stamp =
		(EventStamp){encode_to_utf8(database_name), capture->epoch, .event_id = router->event_id};
	format_buffers_init(&router->converted);
	return router;
}

void
router_follow_keys(Router *router, KeyHolders *holders)
{
	router->holders = holders;
}

void
router_begin_snapshot(Router *router, const SnapshotRead *read)
{
	router->snapshot = read;
	router->stamp.time = read->time;
	router->stamp.snapshot_row = &read->row;
	envelope_begin_snapshot(router->envelope, read);
}

Diversion
router_divert(Router *router, RecordSink *sink)
{
	Diversion diversion = {router->sink, router->counts_events, router->holders};

	router->sink = sink;
	router->counts_events = false;
	router->holders = NULL;
	return diversion;
}

void
router_end_diversion(Router *router, Diversion diversion)
{
	router->sink = diversion.sink;
	router->counts_events = diversion.counts_events;
	router->holders = diversion.holders;
}

bool
router_interrupted_event(const Router *router, EventPosition *event)
{
	*event = (EventPosition){router->commit_lsn,
							 event_ordinal(router->change_number, router->first_part)};
	return router->encoding;
}

/*
 * The sink may wait, and learn meanwhile that Kafka has rejected an earlier event. That error must
 * not be blamed on the event that is being encoded.
 */
static void
warn(Router *router, const Problem *problem)
{
	bool was_encoding = router->encoding;

	router->encoding = false;
	router->sink->warn(router->sink, problem);
	router->encoding = was_encoding;
}

static pg_noinline void
warn_of_placeholder_in_key(Router *router, RoutedTable *table)
{
	const char *name;

	if (table->warned_of_key)
		return;
	table->warned_of_key = true;
	name = qualified_table_name(table->source.table);
	warn(
		router,
		&(Problem){
			REASON_REPLICA_IDENTITY_MISSING, table->source.table,
			psprintf(
				"an update of table %s has a placeholder in its key, for a large value that the "
				"replica identity lacks",
				name),
			psprintf(
				"For later changes, run ALTER TABLE %s REPLICA IDENTITY FULL, or the same for each "
				"of its partitions.",
				name)});
}

/* The sink may wait, as in warn(). */
static bool
is_withheld(Router *router, const RoutedTable *table, const RecordCondition *condition)
{
	RecordSink *sink = router->sink;
	bool withheld;

	if (sink->withholds == NULL)
		return false;
	router->encoding = false;
	withheld = sink->withholds(sink, &table->topic, table->source.table, condition);
	router->encoding = true;
	return withheld;
}

static Bytes
write_key(Router *router, RoutedTable *table, const Row *row, const Row *old_row, StringInfo buffer)
{
	if (row == NULL || table->key.count == 0)
		return BYTES_NULL;
	resetStringInfo(buffer);
	if (unlikely(!routed_table_write_key(table, row, old_row, buffer)))
		warn_of_placeholder_in_key(router, table);
	row_key_note((Bytes){buffer->data, buffer->len});
	return (Bytes){buffer->data, buffer->len};
}

/* Returns false if cdc_skip() was given this event. */
static bool
begin_event(Router *router, uint64 number, EventPart part)
{
	if (capture_skips_event(router->capture,
							(EventPosition){router->commit_lsn, event_ordinal(number, part)}))
		return false;
	router->change_number = number;
	router->first_part = part;
	row_key_note(BYTES_NULL);
	router->encoding = true;
	event_id_set_ordinal(router->event_id, event_ordinal(number, part));
	if (unlikely(router->sink->set_current_event != NULL))
		router->sink->set_current_event(
			(EventPosition){router->commit_lsn, event_ordinal(number, part)});
	return true;
}

bool
router_begin_change(Router *router, uint64 number)
{
	return begin_event(router, number, PART_CHANGE);
}

/*
 * A snapshot's row has no number, so it gets a hash of its identity. With 59 bits the ordinal fits
 * a bigint, and a given row is unlikely to share its number with any of a billion others.
 */
bool
router_begin_row(Router *router)
{
	const RowVersion *row = &router->snapshot->row;
	uint32 identity[] = {(uint32) row->job, row->file,
						 ItemPointerGetBlockNumberNoCheck(&row->place),
						 ItemPointerGetOffsetNumberNoCheck(&row->place), row->xmin};

	return router_begin_change(
		router, hash_bytes_extended((const unsigned char *) identity, sizeof(identity), 0) >> 5);
}

static void
enqueue(Router *router, Record *record, EventPart part, const Options *options,
		RecordFormat *format)
{
	record->event = (EventPosition){router->commit_lsn, event_ordinal(router->change_number, part)};
	if (part != PART_CHANGE)
		event_id_set_ordinal(router->event_id, record->event.ordinal);
	if (format != NULL)
		format_convert(format, &router->stamp, &router->converted, record);
	if (options->event_id_header && router->snapshot == NULL)
		record->headers[record->header_count++] =
			(RecordHeader){BYTES_LITERAL(EVENT_ID_HEADER), {router->event_id, EVENT_ID_LENGTH}};

	/* What goes wrong in the sink is not this event's fault. */
	router->encoding = false;
	router->sink->enqueue(router->sink, record);
	router->encoding = true;
}

static void
enqueue_boundary(Router *router, Record *record, uint64 number)
{
	if (!router_begin_change(router, number))
		return;
	enqueue(router, record, PART_CHANGE, router->capture->options, NULL);
	router_end_change(router);
}

void
router_begin_transaction(Router *router, const SourceTransaction *transaction)
{
	Record record;

	if (router->sink->begin)
		router->sink->begin(router->sink, transaction->xid, transaction->commit_end);
	router->commit_lsn = transaction->commit_lsn;
	router->stamp.time = transaction->commit_time;
	event_id_format(router->event_id, router->capture->epoch, transaction->commit_lsn, 0);
	envelope_begin_transaction(router->envelope, transaction);

	router->counts_events = router->metadata != NULL && TransactionIdIsValid(transaction->xid);
	if (!router->counts_events)
		return;
	transaction_metadata_begin(router->metadata, transaction, &record);
	enqueue_boundary(router, &record, NUMBER_OF_BEGIN);
}

void
router_pass_transaction(Router *router, XLogRecPtr commit_end)
{
	envelope_pass_transaction(router->envelope, commit_end);
}

void
router_end_transaction(Router *router, uint64 changes)
{
	Record record;

	if (!router->counts_events)
		return;
	transaction_metadata_end(router->metadata, &record);
	enqueue_boundary(router, &record, changes + 1);
}

static inline const EventOrder *
count_event(Router *router, Oid table)
{
	return router->counts_events ? transaction_metadata_count(router->metadata, table) : NULL;
}

/* One change on its way to one topic. */
typedef struct Route
{
	Router *router;
	RoutedTable *table;
	int first_part;

	/*
	 * The places in the transaction of the change's other record and of its delete. A copy for
	 * topic.shared repeats them.
	 */
	EventOrder *orders;

	bool keeps_old_key; /* another row has taken it, so it gets no delete */

	const RecordCondition *condition; /* of a truncate, which the sink has been asked about */
} Route;

static void
write_value(const Route *route, FlatRecord form, const EnvelopeContent *content, Record *record)
{
	Router *router = route->router;

	if (form != FLAT_ROW)
		return;
	resetStringInfo(&router->value);
	routed_table_write_value(route->table, router->envelope, content, &router->value);
	record->value = (Bytes){router->value.data, router->value.len};
}

/*
 * skipped.operations applies to events, not to changes. An update of the key, or one that takes a
 * row into or out of a row filter, yields events of other operations.
 */
static inline int
operation_of(const EnvelopeContent *content)
{
	if (content->op == 'd')
		return OPERATION_DELETE;
	if (content->op == 'u')
		return OPERATION_UPDATE;
	return content->op == 'c' ? OPERATION_INSERT : 0;
}

/* A tombstone is given the content of its delete. */
static void
enqueue_record(const Route *route, EventPart part, Bytes key, EnvelopeContent *content,
			   const RecordHeader *other_key)
{
	static const RecordCondition keyless_row = {CONDITION_KEYLESS_ROW, ""};
	Router *router = route->router;
	RoutedTable *table = route->table;
	const RecordCondition *condition = route->condition;
	bool is_tombstone = part == PART_TOMBSTONE;
	FlatRecord form = is_tombstone ? FLAT_TOMBSTONE : FLAT_ROW;
	Record record;

	if (unlikely(table->options->skipped_operations & operation_of(content)))
		return;
	if (!is_tombstone && router->counts_events)
	{
		EventOrder *order = &route->orders[content->op == 'd'];

		if (route->first_part == PART_CHANGE)
			*order = *count_event(router, table->source.table);
		content->order = order;
	}
	if (table->flattening != NULL &&
		(form = flatten_record_for(table->flattening, is_tombstone ? NULL : content)) ==
			FLAT_NOTHING)
		return;
	if (unlikely(table->key.count == 0) && condition == NULL &&
		options_drift_action(table->options) == DRIFT_REPAIR)
	{
		condition = &keyless_row;
		if (is_withheld(router, table, condition))
			return;
	}

	record_start(&record, &table->topic);
	record.source = &table->source;
	record.condition = condition;
	record.key = key;
	if (!is_tombstone)
		record.op = content->op;
	write_value(route, form, content, &record);
	if (other_key != NULL)
		record.headers[record.header_count++] = *other_key;
	if (table->options->context_headers)
		context_headers_insert(&record, record.header_count, table->options);
	if (table->flattening != NULL)
		flatten_add_headers(table->flattening, router->envelope, content, is_tombstone, &record);
	if (unlikely(table->headers != NULL))
		header_rules_apply(table->headers, router->envelope, content, &record);
	enqueue(router, &record, route->first_part + part, table->options, table->format);
}

static void
enqueue_delete(const Route *route, const Change *change, Bytes key, const RecordHeader *new_key)
{
	EnvelopeContent content = {'d', change->lsn, .before = change->old_row};

	if (unlikely(route->keeps_old_key))
		return;
	enqueue_record(route, PART_CHANGE, key, &content, new_key);
	if (route->table->options->tombstones_on_delete)
		enqueue_record(route, PART_TOMBSTONE, key, &content, new_key);
}

static Bytes
header_key(const RoutedTable *table, const Row *row, const Row *old_row)
{
	StringInfoData text;

	initStringInfo(&text);
	routed_table_write_header_key(table, row, old_row, &text);
	return (Bytes){text.data, text.len};
}

static void
enqueue_key_change(const Route *route, const Change *change, Bytes old_key, Bytes new_key)
{
	const RoutedTable *table = route->table;
	RecordHeader moved_to = {BYTES_LITERAL("__debezium.newkey"),
							 header_key(table, change->new_row, change->old_row)};
	RecordHeader moved_from = {BYTES_LITERAL("__debezium.oldkey"),
							   header_key(table, change->old_row, NULL)};
	EnvelopeContent content = {'c', change->lsn, .after = change->new_row,
							   .old_row = change->old_row};

	/*
	 * A change is skipped or becomes a dead letter as a whole. So if the new row cannot be encoded,
	 * that must come out before the delete is sent.
	 */
	resetStringInfo(&route->router->value);
	(void) column_set_write(&table->row, change->new_row, change->old_row, &route->router->value);
	enqueue_delete(route, change, old_key, &moved_to);
	enqueue_record(route, PART_NEW_KEY, new_key, &content, &moved_from);
}

static bool
key_changed(const RoutedTable *table, const Change *change, Bytes old_key, Bytes new_key)
{
	if (old_key.data == NULL || new_key.data == NULL)
		return false;
	if (unlikely(table->chosen_key.replaces_former))
		return !bytes_equal(header_key(table, change->old_row, NULL),
							header_key(table, change->new_row, change->old_row));
	return !bytes_equal(old_key, new_key);
}

static bool
changes_nothing(const RoutedTable *table, const Change *change, StringInfo buffer)
{
	int half;

	resetStringInfo(buffer);
	(void) column_set_write(&table->row, change->old_row, NULL, buffer);
	half = buffer->len;
	(void) column_set_write(&table->row, change->new_row, change->old_row, buffer);
	return bytes_equal((Bytes){buffer->data, half},
					   (Bytes){buffer->data + half, buffer->len - half});
}

/* A row filter may have made an insert of an update. Its old row then only supplies values. */
static void
route_change(const Route *route, const Change *change)
{
	Router *router = route->router;
	RoutedTable *table = route->table;
	const Row *before = change->operation == OPERATION_INSERT ? NULL : change->old_row;
	Bytes old_key = write_key(router, table, before, NULL, &router->old_key);
	Bytes new_key = write_key(router, table, change->new_row, change->old_row, &router->new_key);
	EnvelopeContent content = {operation_code(change->operation), change->lsn, before,
							   change->new_row, change->old_row};

	if (change->operation == OPERATION_DELETE)
		enqueue_delete(route, change, old_key, NULL);
	else if (key_changed(table, change, old_key, new_key) && !table->chosen_key.is_unlogged)
		enqueue_key_change(route, change, old_key, new_key);
	else if (!table->skips_unchanged || before == NULL ||
			 !changes_nothing(table, change, &router->value))
		enqueue_record(route, PART_CHANGE, new_key, &content, NULL);
}

/* The event counts in its transaction if either topic gets it. */
static void
route_truncate(Router *router, RoutedTable *table, const Change *change)
{
	bool has_copy = table->shared != NULL && !table->shared->withholds_truncate;
	EventOrder orders[2];

	if (router->holders != NULL && table->chosen_key.is_deferrable)
		key_holders_note_truncate(router->holders, table->source.table);
	if (!table->withholds_truncate)
		route_change(
			&(Route){router, table, PART_CHANGE, orders, .condition = table->truncate_condition},
			change);
	else if (has_copy && router->counts_events)
		orders[0] = *count_event(router, table->source.table);
	if (has_copy)
		route_change(&(Route){router, table->shared, PART_SHARED_COPY, orders,
							  .condition = table->shared->truncate_condition},
					 change);
}

/* Returns false if the change's old key is still held by another row. */
static pg_noinline bool
note_holders(Router *router, RoutedTable *table, const Change *change)
{
	const Row *before = change->operation == OPERATION_INSERT ? NULL : change->old_row;
	const Row *after = change->operation == OPERATION_DELETE ? NULL : change->new_row;
	Bytes old_key = write_key(router, table, before, NULL, &router->old_key);
	Bytes new_key = write_key(router, table, after, change->old_row, &router->new_key);

	return router->holders == NULL ||
		   key_holders_note(router->holders, table->source.table, change->marks, old_key, new_key,
							table->skips_unchanged ||
								(table->options->skipped_operations & OPERATION_UPDATE));
}

void
router_route(Router *router, RoutedTable *table, const Change *change)
{
	EventOrder orders[2];
	bool keeps_old_key;

	if (unlikely(change->operation == OPERATION_TRUNCATE))
	{
		route_truncate(router, table, change);
		return;
	}
	keeps_old_key = unlikely(change->marks != NULL) && !note_holders(router, table, change);
	route_change(&(Route){router, table, PART_CHANGE, orders, keeps_old_key}, change);
	if (table->shared != NULL)
		route_change(&(Route){router, table->shared, PART_SHARED_COPY, orders, keeps_old_key},
					 change);
}

void
router_route_snapshot(Router *router, RoutedTable *table, const Row *row)
{
	EnvelopeContent content = {'r', router->snapshot->lsn, .after = row};
	EventOrder orders[2];

	for (; table != NULL; table = table->shared)
		enqueue_record(&(Route){router, table, PART_CHANGE, orders}, PART_CHANGE,
					   write_key(router, table, row, NULL, &router->new_key), &content, NULL);
}

/* The key is final, so it is put in only after the format has converted the rest. */
static void
enqueue_for_lost_key(const Route *route, EventPart part, FlatRecord form,
					 const EnvelopeContent *content, const Record *lost)
{
	Router *router = route->router;
	RoutedTable *table = route->table;
	Record record;

	record_start(&record, &table->topic);
	record.source = &table->source;
	record.op = part == PART_TOMBSTONE ? '\0' : content->op;
	write_value(route, form, content, &record);
	if (table->options->context_headers)
		context_headers_insert(&record, 0, table->options);
	if (table->flattening != NULL)
		flatten_add_headers(table->flattening, router->envelope, content, part == PART_TOMBSTONE,
							&record);
	if (table->headers != NULL)
		header_rules_apply(table->headers, router->envelope, content, &record);
	format_convert(table->format, &router->stamp, &router->converted, &record);
	record.key = lost->key;
	record.key_form = FORM_BINARY;
	record.key_schema = lost->key_schema;
	record.partition = lost->partition;
	enqueue(router, &record, part, table->options, NULL);
}

void
router_route_lost_key(Router *router, RoutedTable *table, Bytes key, RecordSchema *key_schema,
					  Bytes key_json, int32 partition)
{
	const Flattening *flat = table->flattening;
	Route route = {router, table};
	Record lost = {.key = key, .key_schema = key_schema, .partition = partition};
	Bytes row = lost_row_json(table, key_json);
	Bytes before = row.data != NULL ? row : BYTES_LITERAL("null");
	EnvelopeContent content = {'d', router->snapshot->lsn, .lost_row = &before};
	FlatRecord form = flat != NULL ? flatten_record_for(flat, &content) : FLAT_ROW;

	if (form == FLAT_NOTHING || (table->options->skipped_operations & OPERATION_DELETE))
		return;

	/* An envelope can do without the old row, but a flattened delete consists of it. */
	if (flat != NULL && row.data == NULL)
		form = FLAT_TOMBSTONE;
	enqueue_for_lost_key(&route, PART_CHANGE, form, &content, &lost);
	if (form == FLAT_ROW && table->options->tombstones_on_delete &&
		(flat == NULL || flatten_record_for(flat, NULL) == FLAT_TOMBSTONE))
		enqueue_for_lost_key(&route, PART_TOMBSTONE, FLAT_TOMBSTONE, &content, &lost);
}

void
router_announce(Router *router, uint64 after_change, const SchemaChange *change)
{
	Record record;

	if (!begin_event(router, after_change, PART_SCHEMA_CHANGE))
		return;
	schema_change_write(router->schema_changes, router->envelope, change, &record);
	enqueue(router, &record, PART_SCHEMA_CHANGE, router->capture->options, NULL);
	router_end_change(router);
}

void
router_route_outbox(Router *router, Outbox *outbox, const Row *row)
{
	Record record;

	(void) outbox_build(outbox, row, &record);
	(void) count_event(router, record.source ? record.source->table : InvalidOid);
	if (record.source != NULL && outbox_options(outbox)->context_headers)
		context_headers_insert(&record, 0, outbox_options(outbox));
	if (unlikely(options_change_headers(outbox_options(outbox))))
		headers_change_in_outbox_event(outbox_options(outbox), &record);
	enqueue(router, &record, PART_CHANGE, outbox_options(outbox), outbox_format(outbox));
}

void
router_route_message(Router *router, const Message *message)
{
	Record record;

	message_write(router->messages, router->envelope, message, count_event(router, InvalidOid),
				  &record);
	enqueue(router, &record, PART_CHANGE, router->capture->options, NULL);
}

void
router_end_change(Router *router)
{
	router->encoding = false;
	buffer_trim(&router->value);
	if (unlikely(router->sink->set_current_event != NULL))
		router->sink->set_current_event((EventPosition){0, 0});
}

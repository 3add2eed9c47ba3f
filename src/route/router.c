/*
 * router.c
 *		Turns a change into records: an event, a tombstone after a delete, and a delete with an
 *		insert where an update moves a row to another key.
 */
#include "postgres.h"

#include "access/transam.h"

#include "route/buffer.h"
#include "route/context_headers.h"
#include "route/envelope_schema.h"
#include "route/event_id.h"
#include "route/router.h"
#include "route/side_topic.h"
#include "route/transaction_metadata.h"

/* Changes count from 1, and END follows the last. */
#define NUMBER_OF_BEGIN 0

struct Router
{
	RecordSink *sink;
	Envelope *envelope;
	const Capture *capture;
	SideTopic *messages;
	TransactionMetadata *metadata; /* or NULL */
	bool counts_events;
	XLogRecPtr commit_lsn;
	uint64 change_number;
	const SnapshotRead *snapshot; /* NULL for the stream */
	char event_id[EVENT_ID_LENGTH + 1];
	bool encoding;
	StringInfoData old_key;
	StringInfoData new_key;
	StringInfoData value;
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
	router->messages = side_topic_create(message_topic_name(capture->options), message_key_schema(),
										 message_value_schema(capture->options), capture->options);
	initStringInfo(&router->old_key);
	initStringInfo(&router->new_key);
	initStringInfo(&router->value);
	return router;
}

void
router_begin_snapshot(Router *router, const SnapshotRead *read)
{
	router->snapshot = read;
	envelope_begin_snapshot(router->envelope, read);
}

const char *
router_interrupted_event(const Router *router)
{
	return router->encoding ? router->event_id : NULL;
}

static Bytes
write_key(const RoutedTable *table, const Row *row, const Row *old_row, StringInfo buffer)
{
	if (row == NULL || table->key_count == 0)
		return BYTES_NULL;
	resetStringInfo(buffer);
	routed_table_write_key(table, row, old_row, buffer);
	return (Bytes){buffer->data, buffer->len};
}

bool
router_begin_change(Router *router, uint64 number)
{
	ListCell *cell;

	foreach (cell, router->capture->skipped_events)
	{
		const EventPosition *skipped = lfirst(cell);

		if (skipped->commit_lsn == router->commit_lsn &&
			event_change_number(skipped->ordinal) == number)
			return false;
	}
	router->change_number = number;
	router->encoding = true;
	event_id_set_ordinal(router->event_id, event_ordinal(number, PART_CHANGE));
	return true;
}

static void
put(Router *router, Record *record, EventPart part, const Options *options)
{
	record->event = (EventPosition){router->commit_lsn, event_ordinal(router->change_number, part)};
	if (part != PART_CHANGE)
		event_id_set_ordinal(router->event_id, record->event.ordinal);
	if (options->event_id_header && router->snapshot == NULL)
		record->headers[record->header_count++] =
			(RecordHeader){BYTES_LITERAL(EVENT_ID_HEADER), {router->event_id, EVENT_ID_LENGTH}};

	/* What goes wrong in the sink is not this event's fault. */
	router->encoding = false;
	router->sink->put(router->sink, record);
	router->encoding = true;
}

static void
put_boundary(Router *router, Record *record, uint64 number)
{
	if (!router_begin_change(router, number))
		return;
	put(router, record, PART_CHANGE, router->capture->options);
	router_end_change(router);
}

void
router_begin_transaction(Router *router, const SourceTransaction *transaction)
{
	Record record;

	if (router->sink->begin)
		router->sink->begin(router->sink, transaction->xid, transaction->commit_end);
	router->commit_lsn = transaction->commit_lsn;
	event_id_format(router->event_id, router->capture->epoch, transaction->commit_lsn, 0);
	envelope_begin_transaction(router->envelope, transaction);

	router->counts_events = router->metadata != NULL && TransactionIdIsValid(transaction->xid);
	if (!router->counts_events)
		return;
	transaction_metadata_begin(router->metadata, transaction, &record);
	put_boundary(router, &record, NUMBER_OF_BEGIN);
}

void
router_end_transaction(Router *router, uint64 changes)
{
	Record record;

	if (!router->counts_events)
		return;
	transaction_metadata_end(router->metadata, &record);
	put_boundary(router, &record, changes + 1);
}

static inline const EventOrder *
count_event(Router *router, Oid table)
{
	return router->counts_events ? transaction_metadata_count(router->metadata, table) : NULL;
}

/* A NULL content gives a tombstone. */
static void
put_record(Router *router, RoutedTable *table, EventPart part, Bytes key, EnvelopeContent *content,
		   const RecordHeader *other_key)
{
	Record record;

	record_start(&record, &table->topic);
	record.source = &table->source;
	record.key = key;
	if (content != NULL)
	{
		record.op = content->op;
		content->order = count_event(router, table->source.table);
		resetStringInfo(&router->value);
		envelope_write(router->envelope, table, content, &router->value);
		record.value = (Bytes){router->value.data, router->value.len};
	}
	if (other_key != NULL)
		record.headers[record.header_count++] = *other_key;
	if (table->options->context_headers)
		context_headers_insert(&record, record.header_count, table->options);
	put(router, &record, part, table->options);
}

static void
put_delete(Router *router, RoutedTable *table, const Change *change, Bytes key,
		   const RecordHeader *new_key)
{
	EnvelopeContent content = {'d', change->lsn, .before = change->old_row};

	put_record(router, table, PART_CHANGE, key, &content, new_key);
	if (table->options->tombstones_on_delete)
		put_record(router, table, PART_TOMBSTONE, key, NULL, new_key);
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
put_key_change(Router *router, RoutedTable *table, const Change *change, Bytes old_key,
			   Bytes new_key)
{
	RecordHeader moved_to = {BYTES_LITERAL("__debezium.newkey"),
							 header_key(table, change->new_row, change->old_row)};
	RecordHeader moved_from = {BYTES_LITERAL("__debezium.oldkey"),
							   header_key(table, change->old_row, NULL)};
	EnvelopeContent content = {'c', change->lsn, .after = change->new_row,
							   .old_row = change->old_row};

	put_delete(router, table, change, old_key, &moved_to);
	put_record(router, table, PART_NEW_KEY, new_key, &content, &moved_from);
}

static bool
key_changed(Bytes old_key, Bytes new_key)
{
	return old_key.data != NULL && new_key.data != NULL && !bytes_equal(old_key, new_key);
}

static char
op_code(int operation)
{
	if (operation == OPERATION_INSERT)
		return 'c';
	return operation == OPERATION_UPDATE ? 'u' : 't';
}

void
router_route(Router *router, RoutedTable *table, const Change *change)
{
	Bytes old_key = write_key(table, change->old_row, NULL, &router->old_key);
	Bytes new_key = write_key(table, change->new_row, change->old_row, &router->new_key);

	if (change->operation == OPERATION_DELETE)
		put_delete(router, table, change, old_key, NULL);
	else if (key_changed(old_key, new_key))
		put_key_change(router, table, change, old_key, new_key);
	else
	{
		EnvelopeContent content = {op_code(change->operation), change->lsn, change->old_row,
								   change->new_row, change->old_row};

		put_record(router, table, PART_CHANGE, new_key, &content, NULL);
	}
}

void
router_route_snapshot(Router *router, RoutedTable *table, const Row *row)
{
	EnvelopeContent content = {'r', router->snapshot->lsn, .after = row};

	put_record(router, table, PART_CHANGE, write_key(table, row, NULL, &router->new_key), &content,
			   NULL);
}

void
router_route_outbox(Router *router, Outbox *outbox, const Row *row)
{
	Record record;

	(void) outbox_build(outbox, row, &record);
	(void) count_event(router, record.source ? record.source->table : InvalidOid);
	if (record.source != NULL && outbox_options(outbox)->context_headers)
		context_headers_insert(&record, 0, outbox_options(outbox));
	put(router, &record, PART_CHANGE, outbox_options(outbox));
}

void
router_route_message(Router *router, const Message *message)
{
	StringInfo value = side_topic_begin_record(router->messages, encode_to_utf8(message->prefix));
	Record record;

	envelope_write_message(router->envelope, message, count_event(router, InvalidOid), value);
	side_topic_end_record(router->messages, &record);
	put(router, &record, PART_CHANGE, router->capture->options);
}

void
router_end_change(Router *router)
{
	router->encoding = false;
	buffer_trim(&router->value);
}

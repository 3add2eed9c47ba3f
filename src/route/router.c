/*
 * router.c
 *		Turns a change into records: an event, a tombstone after a delete, and a delete with an
 *		insert where an update moves a row to another key.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "encode/json.h"
#include "route/event_id.h"
#include "route/router.h"

/* A buffer that one large row has grown past this is given back. */
#define BUFFER_KEEP_LIMIT (1024 * 1024)

struct Router
{
	RecordSink *sink;
	Envelope *envelope;
	const Capture *capture;
	XLogRecPtr commit_lsn;
	uint64 change_number;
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
	router->envelope = envelope_create(capture->options->topic_prefix, database_name);
	initStringInfo(&router->old_key);
	initStringInfo(&router->new_key);
	initStringInfo(&router->value);
	return router;
}

void
router_begin_transaction(Router *router, const SourceTransaction *transaction)
{
	if (router->sink->begin)
		router->sink->begin(router->sink, transaction->xid, transaction->commit_end);
	router->commit_lsn = transaction->commit_lsn;
	event_id_format(router->event_id, router->capture->epoch, transaction->commit_lsn, 0);
	envelope_begin_transaction(router->envelope, transaction);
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
	if (options->event_id_header)
		record->headers[record->header_count++] =
			(RecordHeader){BYTES_LITERAL(EVENT_ID_HEADER), {router->event_id, EVENT_ID_LENGTH}};

	/* What goes wrong in the sink is not this event's fault. */
	router->encoding = false;
	router->sink->put(router->sink, record);
	router->encoding = true;
}

/* A NULL content gives a tombstone. */
static void
put_record(Router *router, RoutedTable *table, EventPart part, Bytes key,
		   const EnvelopeContent *content, const RecordHeader *other_key)
{
	Record record;

	record_start(&record, &table->topic);
	record.source = &table->source;
	record.key = key;
	if (content != NULL)
	{
		record.op = content->op;
		resetStringInfo(&router->value);
		envelope_write(router->envelope, table, content, &router->value);
		record.value = (Bytes){router->value.data, router->value.len};
	}
	if (other_key != NULL)
		record.headers[record.header_count++] = *other_key;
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
	return old_key.data != NULL && new_key.data != NULL &&
		   (old_key.length != new_key.length ||
			memcmp(old_key.data, new_key.data, old_key.length) != 0);
}

static void
trim_buffer(StringInfo buffer)
{
	if (unlikely(buffer->maxlen > BUFFER_KEEP_LIMIT))
	{
		MemoryContext previous = MemoryContextSwitchTo(GetMemoryChunkContext(buffer->data));

		pfree(buffer->data);
		initStringInfo(buffer);
		MemoryContextSwitchTo(previous);
	}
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
router_route_outbox(Router *router, Outbox *outbox, const Row *row)
{
	Record record;

	(void) outbox_build(outbox, row, &record);
	put(router, &record, PART_CHANGE, outbox_options(outbox));
}

void
router_route_message(Router *router, Topic *topic, const Options *options, const Message *message)
{
	StringInfo key = &router->new_key;
	Record record;

	resetStringInfo(key);
	json_write_literal(key, "{\"prefix\":");
	json_write_text(key, message->prefix, (int) strlen(message->prefix));
	json_write_literal(key, "}");
	resetStringInfo(&router->value);
	envelope_write_message(router->envelope, message, &router->value);

	record_start(&record, topic);
	record.key = (Bytes){key->data, key->len};
	record.value = (Bytes){router->value.data, router->value.len};
	put(router, &record, PART_CHANGE, options);
}

void
router_end_change(Router *router)
{
	router->encoding = false;
	trim_buffer(&router->value);
}

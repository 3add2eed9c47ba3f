/*
 * outbox.c
 *		The key, value, partition and timestamp of an outbox event.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "encode/json.h"
#include "route/envelope.h"
#include "route/json_expand.h"
#include "route/outbox.h"
#include "route/outbox_headers.h"
#include "route/outbox_topics.h"

struct Outbox
{
	MemoryContext context;
	TupleDesc columns;
	const char *source;
	const Options *options;
	RecordSource table;
	OutboxTopics *topics;

	/* Bound at the first event, so that an error about a column has an event to name. */
	OutboxShape *shape;
};

Outbox *
outbox_create(TupleDesc columns, const char *source, Oid table, const Options *options)
{
	Outbox *outbox = palloc0(sizeof(Outbox));

	outbox->context = CurrentMemoryContext;
	outbox->columns = CreateTupleDescCopyConstr(columns);
	outbox->source = pstrdup(source);
	outbox->options = options;
	outbox->table.table = table;
	outbox->topics = outbox_topics_create(outbox->source, options);
	return outbox;
}

const Options *
outbox_options(const Outbox *outbox)
{
	return outbox->options;
}

void
outbox_check_columns(Outbox *outbox)
{
	MemoryContext previous = MemoryContextSwitchTo(outbox->context);

	if (outbox->shape == NULL)
		outbox->shape = outbox_shape_create(outbox->columns, outbox->source, outbox->options);
	MemoryContextSwitchTo(previous);
}

static BytesForm
plain_form(const OutboxField *field)
{
	if (field->kind & (FIELD_JSON | FIELD_JSONB))
		return FORM_JSON;
	return field->kind == FIELD_BYTEA ? FORM_BINARY : FORM_TEXT;
}

static void
build_key(const Outbox *outbox, const Row *row, Record *record)
{
	OutboxField *key = outbox->shape->key;
	StringInfoData json;

	if (outbox->options->outbox.key_converter != CONVERTER_JSON)
	{
		record->key = outbox_field_plain(key, row);
		record->key_form = plain_form(key);
		return;
	}
	initStringInfo(&json);
	outbox_field_write_json(key, row, &json);
	record->key = (Bytes){json.data, json.len};
	record->key_form = FORM_JSON;
}

static bool
is_blank(Bytes payload)
{
	for (int i = 0; i < payload.length; i++)
		if ((unsigned char) payload.data[i] > ' ')
			return false;
	return true;
}

static bool
write_expanded(const Outbox *outbox, Bytes payload, StringInfo out)
{
	return outbox->options->outbox.expand_json && payload.data != NULL &&
		   outbox->shape->payload->kind != FIELD_BYTEA &&
		   json_expand(payload, &outbox->options->outbox, out);
}

static void
write_payload_json(const Outbox *outbox, Bytes payload, StringInfo out)
{
	if (write_expanded(outbox, payload, out))
		return;
	if (payload.data == NULL)
		json_write_literal(out, "null");
	else if (outbox->shape->payload->kind == FIELD_BYTEA)
		json_write_base64(out, payload.data, payload.length);
	else
		json_write_utf8(out, payload.data, payload.length);
}

static void
write_envelope(const Outbox *outbox, const Row *row, Bytes payload, StringInfo out)
{
	ListCell *cell;

	json_write_literal(out, "{\"payload\":");
	write_payload_json(outbox, payload, out);
	foreach (cell, outbox->shape->in_envelope)
	{
		const PlacedField *placed = lfirst(cell);

		json_write_raw(out, placed->name.data, placed->name.length);
		outbox_field_write_json(placed->field, row, out);
	}
	json_write_literal(out, "}");
}

static void
build_value(const Outbox *outbox, const Row *row, Record *record)
{
	const OutboxOptions *options = &outbox->options->outbox;
	const OutboxShape *shape = outbox->shape;
	Bytes payload = outbox_field_plain(shape->payload, row);
	bool empty = shape->payload->kind == FIELD_BYTEA ? payload.length == 0 : is_blank(payload);
	StringInfoData json;

	record->value_form = plain_form(shape->payload);
	record->value = empty && options->tombstone_on_empty ? BYTES_NULL : payload;
	if ((empty && options->tombstone_on_empty) ||
		(shape->in_envelope == NIL && options->value_converter != CONVERTER_JSON &&
		 !options->expand_json))
		return;

	initStringInfo(&json);
	if (shape->in_envelope != NIL)
		write_envelope(outbox, row, payload, &json);
	else if (options->value_converter == CONVERTER_JSON)
		write_payload_json(outbox, payload, &json);
	else if (!write_expanded(outbox, payload, &json))
		return;
	record->value = (Bytes){json.data, json.len};
	record->value_form = FORM_JSON;
}

static int32
find_partition(const Outbox *outbox, const Row *row)
{
	int64 partition;

	if (outbox_field_is_null(outbox->shape->partition, row))
		return PARTITION_BY_KEY;
	partition = outbox_field_integer(outbox->shape->partition, row);
	if (partition < 0 || partition > PG_INT32_MAX)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE), errreason(REASON_EVENT_BLOCKED),
				errmsg("the partition of an event of %s is out of range", outbox->source),
				errhint("Partitions count from 0. Null leaves the choice to the key."));
	return (int32) partition;
}

/* A timestamp without a zone is read as UTC. Kafka has none before 1970, and none is infinite. */
static int64
find_timestamp(const Outbox *outbox, const Row *row)
{
	const OutboxField *field = outbox->shape->timestamp;
	Timestamp time;

	if (outbox_field_is_null(field, row))
		return TIMESTAMP_OF_SENDING;
	time = DatumGetTimestamp(row->values[field->position]);
	if (TIMESTAMP_NOT_FINITE(time) || time < -UNIX_EPOCH_OFFSET)
		return TIMESTAMP_OF_SENDING;
	return (int64) (((uint64) time + UNIX_EPOCH_OFFSET) / 1000);
}

const char *
outbox_build(Outbox *outbox, const Row *row, Record *record)
{
	if (unlikely(outbox->shape == NULL))
		outbox_check_columns(outbox);

	record_start(
		record, outbox_topics_route(outbox->topics, outbox_field_plain(outbox->shape->route, row)));
	record->source = OidIsValid(outbox->table.table) ? &outbox->table : NULL;
	record->op = 'c';
	record->partition = find_partition(outbox, row);
	record->timestamp = find_timestamp(outbox, row);
	build_key(outbox, row, record);
	build_value(outbox, row, record);
	return outbox_add_headers(outbox->shape, outbox->source, row, record);
}

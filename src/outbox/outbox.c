/*
 * outbox.c
 *		Builds the record of an outbox event: its headers, key, value, partition and timestamp.
 *
 * The key and the value are written as Debezium's converters would write them. The schema of an
 * expanded payload is known only once the payload has been read. So the JSON is written first, by
 * functions that return its schema, and Connect's wrapper is put around it afterwards.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/row_key.h"
#include "common/text.h"
#include "compat.h"
#include "encode/json_infer.h"
#include "encode/json_reader.h"
#include "encode/json_writer.h"
#include "encode/size_limit.h"
#include "format/connect_json.h"
#include "outbox/columns.h"
#include "outbox/outbox.h"
#include "outbox/topics.h"
#include "protocol/rejection.h"

struct Outbox
{
	OutboxSource source;
	RecordSource table;
	OutboxTopics *topics;
	const char *schema_prefix;
	RecordFormat *format;

	/*
	 * The layout is made at the first event, so that an error about a column has an event to name.
	 */
	MemoryContext layout_context;
	OutboxLayout *layout;
};

/*
 * Returns false, and adds nothing, if the name is reserved or the record has such a header already.
 */
static bool
add_header(Record *record, Bytes name, Bytes value)
{
	for (int i = 0; i < record->header_count; i++)
		if (bytes_equal(record->headers[i].name, name))
			return false;
	if (bytes_equal(name, BYTES_LITERAL(EVENT_ID_HEADER)) ||
		bytes_equal(name, BYTES_LITERAL(RESENT_HEADER)))
		return false;
	Assert(record->header_count < RECORD_MAX_HEADERS - 1);
	record->headers[record->header_count++] = (RecordHeader){name, value};
	return true;
}

/* Trace context has no character that Java would escape by more than a backslash. */
static Bytes
unescape_property(const char *value)
{
	char *plain = palloc(strlen(value) + 1);
	int length = 0;

	for (; *value != '\0' && *value != '\r'; value++)
	{
		if (value[0] == '\\' && value[1] != '\0')
			value++;
		plain[length++] = *value;
	}
	return (Bytes){plain, length};
}

/* The column holds Java properties, as Debezium's outbox library writes them, or a bare value. */
static void
add_trace_context(Record *record, Bytes context)
{
	static const char *const names[] = {TRACEPARENT, "tracestate", "baggage"};
	List *lines;
	ListCell *cell;

	if (context.length == 0)
		return;
	if (memchr(context.data, '=', context.length) == NULL)
	{
		if (context.data[0] != '#')
			(void) add_header(record, BYTES_LITERAL(TRACEPARENT), context);
		return;
	}

	lines = split_words(pnstrdup(context.data, context.length), '\n');
	foreach (cell, lines)
	{
		const char *line = lfirst(cell);
		size_t name_length = strcspn(line, " \t=:");
		const char *value = line + name_length + strspn(line + name_length, " \t=:");

		for (size_t i = 0; i < lengthof(names); i++)
			if (bytes_equal(bytes_of(names[i]), (Bytes){line, (int) name_length}))
				(void) add_header(record, bytes_of(names[i]), unescape_property(value));
	}
}

static Jsonb *
read_jsonb(const OutboxField *field, const Row *row)
{
	Datum value = row->values[field->position];

	size_limit_check_stored(value);
	if (field->kind == FIELD_JSON)
		value = DirectFunctionCall1(jsonb_in, CStringGetDatum(TextDatumGetCString(value)));
	return DatumGetJsonbP(value);
}

/* Adds the members of the headers column. Returns the name of one that was left out, or NULL. */
static const char *
add_own_headers(Record *record, Jsonb *headers, const char *source)
{
	const char *left_out = NULL;
	JsonbIterator *members;
	JsonbValue name;
	JsonbValue value;

	if (JsonbExtractScalar(&headers->root, &value) && value.type == jbvNull)
		return NULL;
	if (!JB_ROOT_IS_OBJECT(headers) || JB_ROOT_COUNT(headers) > MOST_OWN_HEADERS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errreason(REASON_EVENT_BLOCKED),
				errmsg("the headers of an event of %s are not a JSON object of at most %d members",
					   source, MOST_OWN_HEADERS),
				errhint("For example: {\"tenant\": \"acme\"}."), errhidestmt(true));

	members = JsonbIteratorInit(&headers->root);
	(void) JsonbIteratorNext(&members, &name, true);
	while (JsonbIteratorNext(&members, &name, true) == WJB_KEY)
	{
		const char *text;

		(void) JsonbIteratorNext(&members, &value, true);
		text = json_member_text(&value);
		if (!add_header(record, bytes_in_utf8(name.val.string.val, name.val.string.len),
						text ? bytes_in_utf8(text, (int) strlen(text)) : BYTES_NULL))
			left_out = pnstrdup(name.val.string.val, name.val.string.len);
	}
	return left_out;
}

/* The headers come in Debezium's order, and there is room for the event id after them. */
static const char *
add_headers(const OutboxLayout *layout, const char *source, const Row *row, Bytes id,
			Record *record)
{
	ListCell *cell;

	add_trace_context(record, outbox_field_plain(layout->tracing, row));
	(void) add_header(record, BYTES_LITERAL(OUTBOX_ID_HEADER), id);
	foreach (cell, layout->in_headers)
	{
		const PlacedField *placed = lfirst(cell);

		(void) add_header(record, placed->name, outbox_field_header(placed->field, row));
	}
	if (layout->type != NULL)
		(void) add_header(record, BYTES_LITERAL("type"), outbox_field_header(layout->type, row));

	if (outbox_field_is_null(layout->headers, row))
		return NULL;
	return add_own_headers(record, read_jsonb(layout->headers, row), source);
}

static BytesForm
plain_form(const OutboxField *field)
{
	if (field->kind & (FIELD_JSON | FIELD_JSONB))
		return FORM_JSON;
	return outbox_field_is_binary(field) ? FORM_BINARY : FORM_TEXT;
}

/* Adds Connect's wrapper if the field has a schema. "schema" may differ from the field's own. */
static Bytes
finish_json(const OutboxField *field, const LogicalSchema *schema, StringInfo json)
{
	StringInfoData wrapped;

	if (escapes_astral(field->options))
		json_escape_astral(json, 0);
	if (field->schema == NULL)
		return (Bytes){json->data, json->len};

	initStringInfo(&wrapped);
	if (schema == field->schema)
		json_write_raw(&wrapped, field->wrapper.data, field->wrapper.length);
	else
		connect_begin_wrapper(schema, &wrapped);
	json_write_raw(&wrapped, json->data, json->len);
	json_write_char(&wrapped, '}');
	pfree(json->data);
	return (Bytes){wrapped.data, wrapped.len};
}

static void
build_key(const OutboxLayout *layout, const Row *row, Record *record)
{
	OutboxField *key = layout->key;
	StringInfoData json;

	if (key->options->outbox.key_converter != CONVERTER_JSON)
	{
		record->key = outbox_field_plain(key, row);
		record->key_form = plain_form(key);
		return;
	}
	initStringInfo(&json);
	record->key = finish_json(key, outbox_field_write_json(key, row, &json), &json);
	record->key_form = FORM_JSON;
}

/* As in Debezium, a text that is all white space counts as empty. */
static bool
is_empty(const OutboxField *field, Bytes payload)
{
	for (int i = 0; i < payload.length; i++)
		if (field->kind == FIELD_BYTEA || (unsigned char) payload.data[i] > ' ')
			return false;
	return true;
}

/* Returns false, having appended nothing, if the payload stays a string. */
static bool
write_expanded(const OutboxField *field, Bytes payload, LogicalSchema **schema, StringInfo out)
{
	const Options *options = field->options;
	bool like_debezium = options->values.datatype_mode == DATATYPES_DEBEZIUM;

	if (!options->outbox.expand_json || payload.length == 0 || field->kind == FIELD_BYTEA)
		return false;
	if (!like_debezium && field->schema == NULL)
		return json_expand(payload, &options->outbox, out);

	/* Debezium expands only an object, and only with no blank before it. */
	if (like_debezium ? payload.data[0] != '{' : !json_is_container(payload))
		return false;
	*schema = json_infer(payload, field->as_json.name, options, out);
	return *schema != NULL;
}

static LogicalSchema *
write_payload(const OutboxField *field, const Row *row, Bytes payload, StringInfo out)
{
	LogicalSchema *schema = NULL;

	if (write_expanded(field, payload, &schema, out))
		return schema;
	if (field->kind != FIELD_JSONB || payload.data == NULL)
		return outbox_field_write_json(field, row, out);

	/* Turning jsonb into text is most of an event's cost, and has been done already. */
	json_write_utf8(out, payload.data, payload.length);
	return field->schema;
}

static LogicalSchema *
envelope_schema(const OutboxLayout *layout, const Row *row, Bytes route)
{
	LogicalSchema *schema = schema_create(SCHEMA_STRUCT, SCHEMA_REQUIRED);

	schema->name = layout->schema_prefix == NULL
					   ? pnstrdup(route.data, route.length)
					   : psprintf("%s%.*s.Value", layout->schema_prefix, route.length, route.data);
	if (!outbox_field_is_null(layout->schema_version, row))
	{
		int64 version = outbox_field_integer(layout->schema_version, row);

		schema->version = (int) version;
		schema->has_version = schema->version == version;
	}
	return schema;
}

/* Writes an object with the payload and the columns that are placed in the envelope. */
static LogicalSchema *
write_envelope(const OutboxLayout *layout, const Row *row, Bytes route, Bytes payload,
			   StringInfo out)
{
	LogicalSchema *schema = layout->payload->schema ? envelope_schema(layout, row, route) : NULL;
	LogicalSchema *part;
	ListCell *cell;

	json_write_literal(out, "{\"" ENVELOPE_PAYLOAD "\":");
	part = write_payload(layout->payload, row, payload, out);
	if (schema != NULL)
		schema_add_field(schema, ENVELOPE_PAYLOAD, part);
	foreach (cell, layout->in_envelope)
	{
		const PlacedField *placed = lfirst(cell);

		json_write_char(out, ',');
		json_write_utf8(out, placed->name.data, placed->name.length);
		json_write_char(out, ':');
		part = outbox_field_write_json(placed->field, row, out);
		if (schema != NULL)
			schema_add_field(schema, placed->name.data, part);
	}
	json_write_char(out, '}');
	return schema;
}

static void
build_value(const OutboxLayout *layout, const Row *row, Bytes route, Record *record)
{
	OutboxField *field = layout->payload;
	const OutboxOptions *options = &field->options->outbox;
	Bytes payload = outbox_field_plain(field, row);
	bool is_tombstone = options->tombstone_on_empty && is_empty(field, payload);
	LogicalSchema *schema = NULL;
	StringInfoData json;

	record->value_form = plain_form(field);
	record->value = is_tombstone ? BYTES_NULL : payload;
	if (is_tombstone || (layout->in_envelope == NIL && options->value_converter != CONVERTER_JSON &&
						 !options->expand_json))
		return;

	initStringInfo(&json);
	if (layout->in_envelope != NIL)
		schema = write_envelope(layout, row, route, payload, &json);
	else if (options->value_converter == CONVERTER_JSON)
		schema = write_payload(field, row, payload, &json);
	else if (!write_expanded(field, payload, &schema, &json))
		return;
	record->value = finish_json(field, schema, &json);
	record->value_form = FORM_JSON;
}

Outbox *
outbox_create(TupleDesc columns, const char *source, Oid table, const Options *options)
{
	Outbox *outbox = palloc0(sizeof(Outbox));

	outbox->source.columns = (ColumnSource){CreateTupleDescCopyConstr(columns), pstrdup(source),
											options, .table = table};
	outbox->table.table = table;
	outbox->topics = outbox_topics_create(outbox->source.columns.name, options);
	outbox->layout_context =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc outbox", ALLOCSET_SMALL_SIZES);
	if (OidIsValid(table))
		outbox->schema_prefix =
			adjusted_schema_name(default_topic_name(table, options), "", options);
	outbox->format = format_create(&(FormatInput){FORMAT_FOR_OUTBOX, options, table});
	return outbox;
}

void
outbox_expect_json_members(Outbox *outbox)
{
	outbox->source.has_json_members = true;
}

const Options *
outbox_options(const Outbox *outbox)
{
	return outbox->source.columns.options;
}

RecordFormat *
outbox_format(const Outbox *outbox)
{
	return outbox->format;
}

void
outbox_check_columns(Outbox *outbox)
{
	TypeWatch **watch = &outbox->source.columns.watch;
	MemoryContext previous;

	if (likely(outbox->layout != NULL && type_watch_is_current(*watch)))
		return;
	outbox->layout = NULL;
	MemoryContextReset(outbox->layout_context);
	previous = MemoryContextSwitchTo(outbox->layout_context);
	*watch = type_watch_create();
	outbox->layout = outbox_layout_create(&outbox->source, outbox->schema_prefix);
	MemoryContextSwitchTo(previous);
}

static List *
positions_of(const OutboxLayout *layout)
{
	const OutboxField *fields[] = {
		layout->id,		   layout->route,		  layout->key,	   layout->payload,
		layout->type,	   layout->timestamp,	  layout->headers, layout->tracing,
		layout->partition, layout->schema_version};
	List *placed = list_concat_copy(layout->in_headers, layout->in_envelope);
	List *positions = NIL;
	ListCell *cell;

	for (size_t i = 0; i < lengthof(fields); i++)
		if (fields[i] != NULL)
			positions = lappend_int(positions, fields[i]->position);
	foreach (cell, placed)
		positions = lappend_int(positions, ((const PlacedField *) lfirst(cell))->field->position);
	return positions;
}

List *
outbox_positions(Outbox *outbox)
{
	outbox_check_columns(outbox);
	return positions_of(outbox->layout);
}

static int32
find_partition(const Outbox *outbox, const Row *row)
{
	int64 partition;

	if (outbox_field_is_null(outbox->layout->partition, row))
		return PARTITION_BY_KEY;
	partition = outbox_field_integer(outbox->layout->partition, row);
	if (partition < 0 || partition > PG_INT32_MAX)
		ereport(
			ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE), errreason(REASON_EVENT_BLOCKED),
			errmsg("the partition of an event of %s is out of range", outbox->source.columns.name),
			errhint("Partitions count from 0. Null leaves the choice to the key."));
	return (int32) partition;
}

/* A timestamp without a zone is read as UTC. Kafka has none before 1970, and none is infinite. */
static int64
find_timestamp(const Outbox *outbox, const Row *row)
{
	const OutboxField *field = outbox->layout->timestamp;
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
	Bytes id;
	Bytes route;

	outbox_check_columns(outbox);
	id = outbox_field_header(outbox->layout->id, row);
	row_key_note(id);
	route = outbox_field_plain(outbox->layout->route, row);
	record_start(record, outbox_topics_route(outbox->topics, route));
	record->source = OidIsValid(outbox->table.table) ? &outbox->table : NULL;
	record->op = 'c';
	record->partition = find_partition(outbox, row);
	record->timestamp = find_timestamp(outbox, row);
	build_key(outbox->layout, row, record);
	build_value(outbox->layout, row, route, record);
	return add_headers(outbox->layout, outbox->source.columns.name, row, id, record);
}

/*
 * headers.c
 *		The headers of an outbox event: trace context, id, placed columns, type, and the row's own.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "compat.h"
#include "encode/size_limit.h"
#include "outbox/headers.h"
#include "outbox/json_member.h"

/* Returns false if there is one of that name already, or if it is reserved. */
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

const char *
outbox_add_headers(const OutboxShape *shape, const char *source, const Row *row, Record *record)
{
	ListCell *cell;

	add_trace_context(record, outbox_field_plain(shape->tracing, row));
	(void) add_header(record, BYTES_LITERAL("id"), outbox_field_header(shape->id, row));
	foreach (cell, shape->in_headers)
	{
		const PlacedField *placed = lfirst(cell);

		(void) add_header(record, placed->name, outbox_field_header(placed->field, row));
	}
	if (shape->type != NULL)
		(void) add_header(record, BYTES_LITERAL("type"), outbox_field_header(shape->type, row));

	if (outbox_field_is_null(shape->headers, row))
		return NULL;
	return add_own_headers(record, read_jsonb(shape->headers, row), source);
}

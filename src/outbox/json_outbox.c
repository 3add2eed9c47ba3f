/*
 * json_outbox.c
 *		Makes a row out of a JSON object, so that it can be routed like any outbox row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "encode/size_limit.h"
#include "options/placement.h"
#include "outbox/json_member.h"
#include "outbox/json_outbox.h"
#include "outbox/shape.h"

typedef struct Members
{
	List *names;
	List *types;
} Members;

/* A member that plays two parts has the type of the first. */
static void
add_member(Members *members, const char *name, Oid type)
{
	ListCell *cell;

	if (name == NULL)
		return;
	foreach (cell, members->names)
		if (strcmp(lfirst(cell), name) == 0)
			return;
	members->names = lappend(members->names, pstrdup(name));
	members->types = lappend_oid(members->types, type);
}

static TupleDesc
describe_members(const OutboxOptions *options)
{
	const char *texts[] = {
		options->id_column,
		options->route_column,
		options->key_column,
		options->payload_column,
		options->type_column ? options->type_column : USUAL_TYPE_COLUMN,
		options->tracing_column ? options->tracing_column : USUAL_TRACING_COLUMN,
	};
	Members members = {NIL, NIL};
	TupleDesc description;
	List *placements;
	ListCell *cell;

	add_member(&members, options->timestamp_column, TIMESTAMPTZOID);
	add_member(&members, options->schema_version_column, INT8OID);
	add_member(&members, options->headers_column ? options->headers_column : USUAL_HEADERS_COLUMN,
			   JSONBOID);
	(void) placements_parse(options->placement, &placements);
	foreach (cell, placements)
		if (((Placement *) lfirst(cell))->place == PLACE_PARTITION)
			add_member(&members, ((Placement *) lfirst(cell))->column, INT8OID);
	foreach (cell, placements)
		add_member(&members, ((Placement *) lfirst(cell))->column, TEXTOID);
	for (size_t i = 0; i < lengthof(texts); i++)
		add_member(&members, texts[i], TEXTOID);

	description = CreateTemplateTupleDesc(list_length(members.names));
	for (int i = 0; i < description->natts; i++)
		TupleDescInitEntry(description, (AttrNumber) (i + 1), list_nth(members.names, i),
						   list_nth_oid(members.types, i), -1, 0);
	return description;
}

JsonOutbox *
json_outbox_create(const Options *options)
{
	JsonOutbox *outbox = palloc(sizeof(JsonOutbox));

	outbox->columns = describe_members(&options->outbox);
	outbox->row = row_create(outbox->columns->natts);
	outbox->outbox = outbox_create(outbox->columns, "a logical message", InvalidOid, options);
	outbox->has_usual_tracing = options->outbox.tracing_column == NULL;
	outbox->keeps_json = options->values.datatype_mode == DATATYPES_DEBEZIUM;
	if (outbox->keeps_json)
		outbox_expect_json_members(outbox->outbox);
	return outbox;
}

static Datum
convert(JsonbValue *member, const char *text, Oid type)
{
	if (type == JSONBOID)
		return JsonbPGetDatum(JsonbValueToJsonb(member));
	if (type == INT8OID)
		return Int64GetDatum(pg_strtoint64(text));
	if (type == TEXTOID)
		return CStringGetTextDatum(text);

	/* A number is milliseconds since 1970, as Kafka has it. */
	if (member->type == jbvNumeric)
		return DirectFunctionCall1(float8_timestamptz,
								   Float8GetDatum((double) pg_strtoint64(text) / 1000));
	return DirectFunctionCall3(timestamptz_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid),
							   Int32GetDatum(-1));
}

static JsonbValue *
member_of(Jsonb *object, const char *name)
{
	return getKeyJsonValueFromContainer(&object->root, name, (int) strlen(name), NULL);
}

/* A table has one of the two usual columns for trace context. Each message makes its own choice. */
static const char *
member_for(const JsonOutbox *outbox, Jsonb *object, const char *column)
{
	if (outbox->has_usual_tracing && strcmp(column, USUAL_TRACING_COLUMN) == 0 &&
		member_of(object, column) == NULL)
		return TRACEPARENT;
	return column;
}

void
json_outbox_read(JsonOutbox *outbox, Bytes content)
{
	Jsonb *object;

	size_limit_check(content.length);

	/* The content is bytes, which need not be text at all. */
	pg_verifymbstr(content.data, content.length, false);
	object = DatumGetJsonbP(
		DirectFunctionCall1(jsonb_in, CStringGetDatum(pnstrdup(content.data, content.length))));
	if (!JB_ROOT_IS_OBJECT(object))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errreason(REASON_EVENT_BLOCKED),
				errmsg("a logical message with an outbox prefix is not a JSON object"),
				errhint("Narrow outbox.message.prefixes if it was not meant as an event."));

	for (int i = 0; i < outbox->columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(outbox->columns, i);
		const char *name = member_for(outbox, object, NameStr(column->attname));
		JsonbValue *member = member_of(object, name);
		const char *text = json_member_text(member);

		outbox->row.nulls[i] = text == NULL;

		/* From the message's own text, since jsonb has reordered the members of objects. */
		if (text != NULL && outbox->keeps_json && column->atttypid == TEXTOID)
			outbox->row.values[i] = DirectFunctionCall2(
				json_object_field,
				PointerGetDatum(cstring_to_text_with_len(content.data, content.length)),
				CStringGetTextDatum(name));
		else if (text != NULL)
			outbox->row.values[i] = convert(member, text, column->atttypid);
	}
}

/*
 * shape.c
 *		Binds the router's options to an outbox's columns.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "options/placement.h"
#include "outbox/shape.h"

typedef struct Use
{
	int kinds;
	const char *words;
} Use;

static const Use as_name = {FIELD_TEXT | FIELD_LABEL, "a string, enum or uuid"};
static const Use as_identifier = {FIELD_TEXT | FIELD_LABEL | FIELD_INTEGER | FIELD_NUMBER |
									  FIELD_BYTEA,
								  "a string, enum, uuid, integer, numeric or bytea"};
static const Use as_payload = {FIELD_TEXT | FIELD_LABEL | FIELD_JSON | FIELD_JSONB | FIELD_BYTEA,
							   "jsonb, json, a string or bytea"};
static const Use as_time = {FIELD_TIMESTAMP, "timestamptz or timestamp"};
static const Use as_headers = {FIELD_JSON | FIELD_JSONB, "jsonb or json"};
static const Use as_integer = {FIELD_INTEGER, "an integer"};
static const Use as_anything = {~0, NULL};

/* NULL for a NULL name. */
static OutboxField *
require_for_json(const OutboxSource *source, const char *name, const char *option, const Use *use,
				 bool with_schema)
{
	OutboxField *field = name ? outbox_field_find(source, name, with_schema) : NULL;

	if (name != NULL && field == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN), errreason(REASON_EVENT_BLOCKED),
				errmsg("%s has no column \"%s\"", source->columns.name, name),
				errhint("Add the column, or name another in the option %s.", option));
	if (field != NULL && !(field->kind & use->kinds))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH), errreason(REASON_EVENT_BLOCKED),
				errmsg("column \"%s\" of %s has type %s", name, source->columns.name,
					   format_type_be(field->type)),
				errhint("The column of the option %s must be %s.", option, use->words));
	return field;
}

static OutboxField *
require(const OutboxSource *source, const char *name, const char *option, const Use *use)
{
	return require_for_json(source, name, option, use, false);
}

static bool
exists(const OutboxSource *source, const char *name)
{
	return outbox_column_index(source->columns.descriptor, name) != NO_SUCH_COLUMN;
}

static const char *
chosen_or_usual(const OutboxSource *source, const char *chosen, const char *usual)
{
	return chosen != NULL || !exists(source, usual) ? chosen : usual;
}

/* A table made for Debezium may have a column of our usual name, with a meaning of its own. */
static OutboxField *
chosen_or_fitting(const OutboxSource *source, const char *chosen, const char *usual,
				  const char *option, const Use *use)
{
	OutboxField *field = outbox_field_find(source, usual, false);

	if (chosen != NULL && strcmp(chosen, NO_COLUMN) == 0)
		return NULL;
	if (chosen != NULL)
		return require(source, chosen, option, use);
	return field != NULL && (field->kind & use->kinds) ? field : NULL;
}

static List *
add_placed(List *list, OutboxField *field, const char *name)
{
	PlacedField *placed = palloc(sizeof(PlacedField));

	*placed = (PlacedField){field, bytes_of(encode_to_utf8(name))};
	return lappend(list, placed);
}

static void
bind_placements(const OutboxSource *source, OutboxShape *shape)
{
	const OutboxOptions *outbox = &source->columns.options->outbox;
	bool may_be_missing = outbox->missing_placement == MISSING_IGNORE || !outbox->error_on_missing;
	List *placements;
	ListCell *cell;

	(void) placements_parse(outbox->placement, &placements);
	foreach (cell, placements)
	{
		const Placement *placement = lfirst(cell);
		OutboxField *field;

		if (may_be_missing && !exists(source, placement->column))
			continue;
		field =
			require_for_json(source, placement->column, "table.fields.additional.placement",
							 placement->place == PLACE_PARTITION ? &as_integer : &as_anything,
							 placement->place == PLACE_ENVELOPE && shape->payload->schema != NULL);
		if (placement->place == PLACE_PARTITION)
			shape->partition = field;
		else if (placement->place == PLACE_ENVELOPE)
			shape->in_envelope = add_placed(shape->in_envelope, field, placement->alias);
		else
			shape->in_headers = add_placed(shape->in_headers, field, placement->alias);
	}
}

OutboxShape *
outbox_shape_create(const OutboxSource *source, const char *schema_prefix)
{
	const Options *options = source->columns.options;
	const OutboxOptions *outbox = &options->outbox;
	OutboxShape *shape = palloc0(sizeof(OutboxShape));

	shape->schema_prefix = schema_prefix;
	shape->id = require(source, outbox->id_column, "table.field.event.id", &as_identifier);
	shape->route = require(source, outbox->route_column, "route.by.field", &as_name);
	shape->key =
		require_for_json(source, outbox->key_column, "table.field.event.key", &as_identifier,
						 options->key_schemas && outbox->key_converter == CONVERTER_JSON);
	shape->payload =
		require_for_json(source, outbox->payload_column, "table.field.event.payload", &as_payload,
						 options->value_schemas && outbox->value_converter == CONVERTER_JSON);
	shape->timestamp =
		require(source, outbox->timestamp_column, "table.field.event.timestamp", &as_time);
	if (outbox->type_header)
		shape->type =
			require(source, chosen_or_usual(source, outbox->type_column, USUAL_TYPE_COLUMN),
					"table.field.event.type", &as_identifier);
	shape->headers = chosen_or_fitting(source, outbox->headers_column, USUAL_HEADERS_COLUMN,
									   "table.field.event.headers", &as_headers);
	shape->tracing =
		chosen_or_fitting(source, outbox->tracing_column,
						  exists(source, USUAL_TRACING_COLUMN) ? USUAL_TRACING_COLUMN : TRACEPARENT,
						  "tracing.span.context.field", &as_name);
	shape->schema_version = require(source, outbox->schema_version_column,
									"table.field.event.schema.version", &as_integer);
	bind_placements(source, shape);
	return shape;
}

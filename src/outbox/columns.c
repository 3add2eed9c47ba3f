/*
 * columns.c
 *		Finds which column of an outbox has which role, and reads the columns' values.
 *
 * A value that is returned is either in CurrentMemoryContext or part of the row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "encode/json_infer.h"
#include "encode/json_reader.h"
#include "encode/json_writer.h"
#include "encode/jsonb.h"
#include "encode/size_limit.h"
#include "format/connect_json.h"
#include "options/column_syntax.h"
#include "outbox/columns.h"

#define NO_SUCH_COLUMN (-1)

/* The kinds of column that suit some use, and how an error describes them. */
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

static FieldKind
kind_of(Oid type)
{
	switch (type)
	{
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			return FIELD_TEXT;
		case JSONOID:
			return FIELD_JSON;
		case JSONBOID:
			return FIELD_JSONB;
		case BYTEAOID:
			return FIELD_BYTEA;
		case UUIDOID:
		case XMLOID:
			return FIELD_LABEL;
		case INT2OID:
		case INT4OID:
		case INT8OID:
			return FIELD_INTEGER;
		case NUMERICOID:
			return FIELD_NUMBER;
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return FIELD_TIMESTAMP;
		default:
		{
			char category;
			bool preferred;

			get_type_category_preferred(type, &category, &preferred);
			return category == TYPCATEGORY_STRING || category == TYPCATEGORY_ENUM ? FIELD_LABEL
																				  : FIELD_OTHER;
		}
	}
}

/* Returns NO_SUCH_COLUMN also for a column whose values the WAL would not hold. */
static int
column_index(TupleDesc columns, const char *name)
{
	for (int i = 0; i < columns->natts; i++)
		if (column_is_in_wal(TupleDescAttr(columns, i)) &&
			strcmp(NameStr(TupleDescAttr(columns, i)->attname), name) == 0)
			return i;
	return NO_SUCH_COLUMN;
}

/* Returns NULL if there is no such column. */
static OutboxField *
find_field(const OutboxSource *source, const char *name, bool with_schema)
{
	const ColumnSource *columns = &source->columns;
	int index = column_index(columns->descriptor, name);
	OutboxField *field;

	if (index == NO_SUCH_COLUMN)
		return NULL;
	field = palloc0(sizeof(OutboxField));
	field->position = index;
	field->type = getBaseType(TupleDescAttr(columns->descriptor, index)->atttypid);
	field->kind = kind_of(field->type);
	field->options = columns->options;
	field->is_json_member = source->has_json_members && field->kind == FIELD_TEXT;
	field->as_json = routed_column_create(columns, index, true, json_target(with_schema));
	field->as_text = routed_column_create(columns, index, true, TARGET_HEADER);
	if (with_schema)
	{
		field->schema = routed_column_describe(&field->as_json, columns->watch);
		field->wrapper = connect_wrapper(field->schema);
	}
	if (field->kind == FIELD_LABEL)
	{
		Oid output;
		bool is_varlena;

		getTypeOutputInfo(field->type, &output, &is_varlena);
		fmgr_info(output, &field->output);
	}
	return field;
}

bool
outbox_field_is_null(const OutboxField *field, const Row *row)
{
	return field == NULL || row->nulls[field->position];
}

bool
outbox_field_is_binary(const OutboxField *field)
{
	return field->kind == FIELD_BYTEA && field->options->values.binary_mode == BINARY_BYTES;
}

Bytes
bytes_in_utf8(const char *text, int length)
{
	if (GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII)
		return (Bytes){text, length};
	return bytes_of(encode_to_utf8(pnstrdup(text, length)));
}

static Bytes
stored_bytes(const OutboxField *field, const Row *row)
{
	const struct varlena *stored;

	size_limit_check_stored(row->values[field->position]);
	stored = PG_DETOAST_DATUM_PACKED(row->values[field->position]);
	if (field->kind == FIELD_BYTEA)
		return (Bytes){VARDATA_ANY(stored), (int) VARSIZE_ANY_EXHDR(stored)};
	return bytes_in_utf8(VARDATA_ANY(stored), (int) VARSIZE_ANY_EXHDR(stored));
}

static void
write_column(const RoutedColumn *column, const Row *row, StringInfo out)
{
	if (row->nulls[column->position])
		json_write_raw(out, column->null_text.data, column->null_text.length);
	else
		encoder_write_json(column->encoder, row->values[column->position], out);
}

/* Writes the value as an envelope would, so that its type's mode applies, but without quotes. */
static Bytes
encoded_text(const OutboxField *field, const Row *row)
{
	StringInfoData text;

	if (row->nulls[field->position] && strcmp(field->as_text.null_text.data, "null") == 0)
		return BYTES_NULL;
	initStringInfo(&text);
	write_column(&field->as_text, row, &text);
	if (strcmp(text.data, "null") == 0)
		return BYTES_NULL;
	if (text.data[0] == '"' || field->options->values.datatype_mode == DATATYPES_DEBEZIUM)
		json_to_header_text(&text, 0);
	return (Bytes){text.data, text.len};
}

const char *
json_member_text(JsonbValue *member)
{
	StringInfoData text;

	if (member == NULL || member->type == jbvNull)
		return NULL;
	if (member->type == jbvString)
		return pnstrdup(member->val.string.val, member->val.string.len);
	initStringInfo(&text);
	encode_jsonb_text(JsonbPGetDatum(JsonbValueToJsonb(member)), &text);
	return text.data;
}

static Bytes
member_text(Bytes json)
{
	const JsonNode *string = json.data[0] == '"' ? json_tree_parse(json) : NULL;

	return string != NULL ? string->text : json;
}

static Bytes
jsonb_text(Datum value)
{
	StringInfoData text;

	initStringInfo(&text);
	encode_jsonb_text(value, &text);
	return bytes_in_utf8(text.data, text.len);
}

Bytes
outbox_field_plain(OutboxField *field, const Row *row)
{
	if (field == NULL)
		return BYTES_NULL;
	if (row->nulls[field->position])
		return encoded_text(field, row);
	if (field->is_json_member)
		return member_text(stored_bytes(field, row));
	if (field->kind == FIELD_JSONB)
		return jsonb_text(row->values[field->position]);
	if (field->kind == FIELD_LABEL)
	{
		const char *text = OutputFunctionCall(&field->output, row->values[field->position]);

		return bytes_in_utf8(text, (int) strlen(text));
	}
	if ((field->kind & (FIELD_TEXT | FIELD_JSON)) || outbox_field_is_binary(field))
		return stored_bytes(field, row);
	return encoded_text(field, row);
}

Bytes
outbox_field_header(OutboxField *field, const Row *row)
{
	if (field->kind == FIELD_BYTEA && field->options->values.datatype_mode == DATATYPES_DEBEZIUM)
		return encoded_text(field, row);
	return outbox_field_plain(field, row);
}

LogicalSchema *
outbox_field_write_json(const OutboxField *field, const Row *row, StringInfo out)
{
	LogicalSchema *inferred = NULL;

	if (field->is_json_member && !row->nulls[field->position])
		inferred = json_infer(stored_bytes(field, row), field->as_json.name, field->options, out);
	if (inferred != NULL)
		return inferred;
	write_column(&field->as_json, row, out);
	return field->schema;
}

int64
outbox_field_integer(const OutboxField *field, const Row *row)
{
	Datum value = row->values[field->position];

	if (field->type == INT2OID)
		return DatumGetInt16(value);
	return field->type == INT4OID ? DatumGetInt32(value) : DatumGetInt64(value);
}

/* A column that a filter leaves out counts as dropped, but has kept its name. */
static void
refuse_if_left_out(const ColumnSource *source, const char *name, const char *option)
{
	for (int i = 0; OidIsValid(source->table) && i < source->descriptor->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(source->descriptor, i);
		ColumnFilter filter;
		const char *exclusion;

		if (!column->attisdropped || strcmp(NameStr(column->attname), name) != 0)
			continue;
		filter = column_filter_for(source->table, NULL, source->options);
		exclusion = column_filter_hiding(&filter, name).exclusion;
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errreason(REASON_EVENT_BLOCKED),
			errmsg("column \"%s\" of %s is left out by %s, but its events need it", name,
				   source->name,
				   exclusion ? exclusion : "the publication's column list or an earlier option"),
			errhint("Let the column through, or name another in the option %s. If cdc_hidden() "
					"lists the column, it also takes cdc_unhide().",
					option));
	}
}

/* Returns NULL if the name is NULL. "option" is the option that gave the name, for errors. */
static OutboxField *
require_for_json(const OutboxSource *source, const char *name, const char *option, const Use *use,
				 bool with_schema)
{
	OutboxField *field = name ? find_field(source, name, with_schema) : NULL;

	if (name != NULL && field == NULL)
		refuse_if_left_out(&source->columns, name, option);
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
	return column_index(source->columns.descriptor, name) != NO_SUCH_COLUMN;
}

static const char *
chosen_or_usual(const OutboxSource *source, const char *chosen, const char *usual)
{
	return chosen != NULL || !exists(source, usual) ? chosen : usual;
}

/*
 * Returns the column that the option names, or else the one with the usual name if its type fits. A
 * table that was made for Debezium may use that name for something else, so a wrong type is an
 * error only if the column was asked for.
 */
static OutboxField *
chosen_or_fitting(const OutboxSource *source, const char *chosen, const char *usual,
				  const char *option, const Use *use)
{
	OutboxField *field = find_field(source, usual, false);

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

/* Applies table.fields.additional.placement. */
static void
bind_placements(const OutboxSource *source, OutboxLayout *layout)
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
							 placement->place == PLACE_ENVELOPE && layout->payload->schema != NULL);
		if (placement->place == PLACE_PARTITION)
			layout->partition = field;
		else if (placement->place == PLACE_ENVELOPE)
			layout->in_envelope = add_placed(layout->in_envelope, field, placement->alias);
		else
			layout->in_headers = add_placed(layout->in_headers, field, placement->alias);
	}
}

OutboxLayout *
outbox_layout_create(const OutboxSource *source, const char *schema_prefix)
{
	const Options *options = source->columns.options;
	const OutboxOptions *outbox = &options->outbox;
	OutboxLayout *layout = palloc0(sizeof(OutboxLayout));

	layout->schema_prefix = schema_prefix;
	layout->id = require(source, outbox->id_column, "table.field.event.id", &as_identifier);
	layout->route = require(source, outbox->route_column, "route.by.field", &as_name);
	layout->key =
		require_for_json(source, outbox->key_column, "table.field.event.key", &as_identifier,
						 options->key_schemas && outbox->key_converter == CONVERTER_JSON);
	layout->payload =
		require_for_json(source, outbox->payload_column, "table.field.event.payload", &as_payload,
						 options->value_schemas && outbox->value_converter == CONVERTER_JSON);
	layout->timestamp =
		require(source, outbox->timestamp_column, "table.field.event.timestamp", &as_time);
	if (outbox->type_header)
		layout->type =
			require(source, chosen_or_usual(source, outbox->type_column, USUAL_TYPE_COLUMN),
					"table.field.event.type", &as_identifier);
	layout->headers = chosen_or_fitting(source, outbox->headers_column, USUAL_HEADERS_COLUMN,
										"table.field.event.headers", &as_headers);
	layout->tracing =
		chosen_or_fitting(source, outbox->tracing_column,
						  exists(source, USUAL_TRACING_COLUMN) ? USUAL_TRACING_COLUMN : TRACEPARENT,
						  "tracing.span.context.field", &as_name);
	layout->schema_version = require(source, outbox->schema_version_column,
									 "table.field.event.schema.version", &as_integer);
	bind_placements(source, layout);
	return layout;
}

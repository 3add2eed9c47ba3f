/*
 * stream_columns.c
 *		Writes a logical schema as the columns of a stream processor.
 *
 * A value gets the type of what it means only if the processor's own decoder reads it as that,
 * without rounding. Otherwise it keeps the type that it has in the record, under a note.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "describe/sql_text.h"
#include "describe/stream_columns.h"

char *
stream_identifier(const StreamDdl *ddl, const char *name)
{
	if (strpbrk(name, "\r\n") != NULL)
		sql_refuse(ddl->records, ddl->dialect->system, "A name has a line break in it.",
				   "Rename the table or the column. For a column, field.name.adjustment.mode=avro "
				   "will do.");
	return sql_quote(name, ddl->dialect->quote);
}

static const char *
decoding_type(const StreamDdl *ddl, ValueForm form)
{
	if (form.meaning == MEANS_ITSELF || form.spelling == SPELT_OTHERWISE)
		return NULL;
	if (form.meaning == MEANS_BINARY)
		return ddl->dialect->types[SCHEMA_BYTES];
	return ddl->dialect->decoding_type(form, ddl->records);
}

static const char *
note_on(const StreamDdl *ddl, const LogicalSchema *schema)
{
	ValueForm form;

	while (schema->type == SCHEMA_ARRAY)
		schema = schema->items;
	form = value_form(schema, ddl->records);
	return decoding_type(ddl, form) == NULL ? form.note : NULL;
}

void
stream_write_fields(const StreamDdl *ddl, const LogicalSchema *parent, int depth)
{
	ListCell *cell;

	foreach (cell, parent->fields)
	{
		const SchemaField *field = lfirst(cell);

		sql_begin_item(ddl->out, depth, foreach_current_index(cell) == 0,
					   note_on(ddl, field->schema));
		appendStringInfo(ddl->out, "%s ", stream_identifier(ddl, field->name));
		stream_write_type(ddl, field->schema, depth);
	}
}

static void
write_contents(const StreamDdl *ddl, const LogicalSchema *schema, int depth)
{
	if (schema->type == SCHEMA_STRUCT)
	{
		stream_write_fields(ddl, schema, depth + 1);
		appendStringInfoChar(ddl->out, '\n');
		sql_indent(ddl->out, depth);
		return;
	}
	if (schema->type == SCHEMA_MAP)
		appendStringInfo(ddl->out, "%s, ", ddl->dialect->types[SCHEMA_STRING]);
	stream_write_type(ddl, schema->items, depth);
}

/* A map whose keys are not strings is an array of pairs. Only sparse vectors have one. */
static const LogicalSchema *
as_pairs(const LogicalSchema *map, const TableRecords *records)
{
	LogicalSchema *pairs = schema_create(SCHEMA_ARRAY, map->optional);

	if (records->is_avro)
	{
		pairs->items = schema_create(SCHEMA_STRUCT, SCHEMA_REQUIRED);
		schema_add_field(pairs->items, "key", map->keys);
		schema_add_field(pairs->items, "value", map->items);
	}
	else
	{
		pairs->items = schema_create(SCHEMA_ARRAY, SCHEMA_REQUIRED);
		pairs->items->items = schema_create(SCHEMA_FLOAT64, SCHEMA_REQUIRED);
	}
	return pairs;
}

/* Any JSON value can be read as its text, and some can be read in no other way. */
static bool
is_read_as_text(const LogicalSchema *schema, ValueForm form)
{
	return (schema->type == SCHEMA_STRUCT && schema->fields == NIL) ||
		   (form.meaning == MEANS_DECIMAL && form.spelling == SPELT_PLAINLY);
}

void
stream_write_type(const StreamDdl *ddl, const LogicalSchema *schema, int depth)
{
	ValueForm form = value_form(schema, ddl->records);
	const char *type = decoding_type(ddl, form);

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();

	if (type != NULL)
		appendStringInfoString(ddl->out, type);
	else if (is_read_as_text(schema, form))
		appendStringInfoString(ddl->out, ddl->dialect->types[SCHEMA_STRING]);
	else if (schema->type == SCHEMA_MAP && schema->keys->type != SCHEMA_STRING)
		stream_write_type(ddl, as_pairs(schema, ddl->records), depth);
	else if (schema->type == SCHEMA_STRUCT || schema->items != NULL)
	{
		appendStringInfo(ddl->out, "%s<", ddl->dialect->types[schema->type]);
		write_contents(ddl, schema, depth);
		appendStringInfoChar(ddl->out, '>');
	}
	else
		appendStringInfoString(ddl->out, ddl->dialect->types[schema->type]);
}

const LogicalSchema *
stream_unwrapped(const LogicalSchema *schema, bool is_wrapped)
{
	LogicalSchema *wrapper;

	if (!is_wrapped)
		return schema;
	wrapper = schema_create(SCHEMA_STRUCT, SCHEMA_REQUIRED);
	schema_add_field(wrapper, "payload", unconstify(LogicalSchema *, schema));
	return wrapper;
}

static bool
has_field_like(const LogicalSchema *parent, const char *name)
{
	ListCell *cell;

	foreach (cell, parent->fields)
		if (pg_strcasecmp(((const SchemaField *) lfirst(cell))->name, name) == 0)
			return true;
	return false;
}

const char *
stream_spare_name(const LogicalSchema *parent, const char *name)
{
	while (has_field_like(parent, name))
		name = psprintf("%s_", name);
	return name;
}

const char *
stream_decimal_type(ValueForm form)
{
	if (!form_is_narrow_decimal(form))
		return NULL;
	return psprintf("DECIMAL(%d, %d)", form.precision, form.scale);
}

/* Only a logical type is read as more than its plain one. */
static const char *
flink_type_for_avro(ValueForm form)
{
	if (!form.is_logical)
		return NULL;
	if (form.meaning == MEANS_DECIMAL)
		return stream_decimal_type(form);
	if (form.meaning == MEANS_DATE)
		return "DATE";
	return form.meaning == MEANS_TIME ? "TIME(3)" : "TIMESTAMP(3)";
}

const char *
stream_flink_type(ValueForm form, const TableRecords *records)
{
	if (records->is_avro)
		return flink_type_for_avro(form);
	if (form.spelling != SPELT_PLAINLY)
		return NULL;
	switch (form.meaning)
	{
		case MEANS_DECIMAL:
			return stream_decimal_type(form);
		case MEANS_DATE:
			return "DATE";
		case MEANS_TIME:
			/* Flink's JSON reader drops the fraction, whatever precision is declared. */
			return form.precision == 0 ? "TIME(0)" : NULL;
		case MEANS_TIMESTAMP:
			return psprintf("TIMESTAMP(%d)", form.precision);
		case MEANS_TIMESTAMPTZ:
			return psprintf("TIMESTAMP_LTZ(%d)", form.precision);
		default:
			return NULL;
	}
}

/*
 * postgres.c
 *		A PostgreSQL table for a sink to keep a copy in: of "after", or of the flattened rows.
 *
 * A column takes the text of the record's value as its input. It has no constraint but the key,
 * since deletes, masks and later DDL at the source would each break some.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/numeric.h"

#include "describe/records.h"
#include "describe/sql_text.h"
#include "describe/writers.h"

static const char *const plain_types[] = {
	[SCHEMA_BOOLEAN] = "boolean", [SCHEMA_INT16] = "smallint",
	[SCHEMA_INT32] = "integer",	  [SCHEMA_INT64] = "bigint",
	[SCHEMA_FLOAT32] = "real",	  [SCHEMA_FLOAT64] = "double precision",
	[SCHEMA_STRING] = "text",	  [SCHEMA_BYTES] = "bytea",
	[SCHEMA_ARRAY] = "jsonb",	  [SCHEMA_MAP] = "jsonb",
	[SCHEMA_STRUCT] = "jsonb",
};

static const char *
decoded_type(ValueForm form, const LogicalSchema *schema)
{
	switch (form.meaning)
	{
		case MEANS_DECIMAL:
			/* A negative scale can make a precision greater than any that may be declared. */
			if (form.precision == 0 || form.precision > NUMERIC_MAX_PRECISION)
				return "numeric";
			return psprintf("numeric(%d, %d)", form.precision, form.scale);
		case MEANS_DATE:
			return "date";
		case MEANS_TIME:
			return psprintf("time(%d)", form.precision);
		case MEANS_TIMETZ:
			return psprintf("timetz(%d)", form.precision);
		case MEANS_TIMESTAMP:
			return psprintf("timestamp(%d)", form.precision);
		case MEANS_TIMESTAMPTZ:
			return psprintf("timestamptz(%d)", form.precision);
		case MEANS_INTERVAL:
			return "interval";
		case MEANS_JSON:
			/* jsonb refuses some json, and reorders the rest. */
			return schema->source_type == JSONOID ? "json" : "jsonb";
		case MEANS_UUID:
			return "uuid";
		case MEANS_BINARY:
		case MEANS_ITSELF:
			break;
	}
	return plain_types[schema->type];
}

static void
write_column(const SchemaField *field, bool is_first, const TableRecords *records, StringInfo out)
{
	const LogicalSchema *schema = field->schema;
	bool is_array = schema->type == SCHEMA_ARRAY && schema->items->items == NULL &&
					schema->items->type != SCHEMA_STRUCT;
	const LogicalSchema *element = is_array ? schema->items : schema;
	ValueForm form = value_form(element, records);
	bool decoded = form_reaches_sink(form, records);

	sql_begin_item(out, 1, is_first, decoded ? NULL : form.note);
	appendStringInfo(out, "%s %s%s", sql_quote(field->name, '"'),
					 decoded ? decoded_type(form, element) : plain_types[element->type],
					 is_array ? "[]" : "");
}

void
postgres_write_ddl(const TableRecords *records, StringInfo out)
{
	ListCell *cell;

	sql_write_preamble(records, out);
	if (records->is_shared)
		sql_comment(out, 0, "The topic has other tables too, so the sink must pick this one out.");
	if (records->primary_key == NIL)
		sql_comment(out, 0, "The rows lack a unique key, so a sink can only append them.");
	appendStringInfo(out, "CREATE TABLE %s (", sql_quote(sql_table_name(records), '"'));
	foreach (cell, records->row->fields)
		write_column(lfirst(cell), foreach_current_index(cell) == 0, records, out);
	foreach (cell, records->primary_key)
		appendStringInfo(out, "%s%s",
						 foreach_current_index(cell) == 0 ? ",\n  PRIMARY KEY (" : ", ",
						 sql_quote(((const SchemaField *) lfirst(cell))->name, '"'));
	appendStringInfoString(out, records->primary_key != NIL ? ")\n);\n" : "\n);\n");
}

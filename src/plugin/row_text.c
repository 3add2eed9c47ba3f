/*
 * row_text.c
 *		The rows of a change as JSON of their values' own text, which no option can make unwritable.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "plugin/row_text.h"

static bool
is_unchanged(Form_pg_attribute column, const Row *row, int position)
{
	return !row->nulls[position] && column->attlen == -1 &&
		   VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(row->values[position]));
}

static void
separate(StringInfo out)
{
	if (strchr("{[", out->data[out->len - 1]) == NULL)
		appendStringInfoChar(out, ',');
}

static void
write_name(StringInfo out, const char *name)
{
	separate(out);
	escape_json(out, name);
}

static void
write_row(StringInfo out, const char *name, TupleDesc columns, const Row *row)
{
	if (row == NULL)
		return;
	write_name(out, name);
	appendStringInfoString(out, ":{");
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Oid output;
		bool is_varlena;

		if (!column_is_in_wal(column) || is_unchanged(column, row, i))
			continue;
		write_name(out, NameStr(column->attname));
		appendStringInfoChar(out, ':');
		getTypeOutputInfo(column->atttypid, &output, &is_varlena);
		if (row->nulls[i])
			appendStringInfoString(out, "null");
		else
			escape_json(out, OidOutputFunctionCall(output, row->values[i]));
	}
	appendStringInfoChar(out, '}');
}

Bytes
row_text_write(TupleDesc columns, const Row *old_row, const Row *new_row)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoChar(&out, '{');
	write_row(&out, "before", columns, old_row);
	write_row(&out, "after", columns, new_row);
	write_name(&out, "unchanged");
	appendStringInfoString(&out, ":[");
	for (int i = 0; new_row != NULL && i < columns->natts; i++)
		if (column_is_in_wal(TupleDescAttr(columns, i)) &&
			is_unchanged(TupleDescAttr(columns, i), new_row, i))
			write_name(&out, NameStr(TupleDescAttr(columns, i)->attname));
	appendStringInfoString(&out, "]}");
	return (Bytes){out.data, out.len};
}

static JsonbValue *
find(JsonbContainer *container, const char *name)
{
	JsonbValue key = {jbvString, .val.string = {(int) strlen(name), unconstify(char *, name)}};

	return findJsonbValueFromContainer(container, JB_FOBJECT | JB_FARRAY, &key);
}

/* Routing knows such a value by its pointer, which it never follows. */
static Datum
unchanged_value(void)
{
	char *pointer = palloc0(TOAST_POINTER_SIZE);

	SET_VARTAG_EXTERNAL(pointer, VARTAG_ONDISK);
	return PointerGetDatum(pointer);
}

static Datum
read_value(const JsonbValue *text, Form_pg_attribute column)
{
	Oid input;
	Oid parameter;

	getTypeInputInfo(column->atttypid, &input, &parameter);
	return OidInputFunctionCall(input, pnstrdup(text->val.string.val, text->val.string.len),
								parameter, column->atttypmod);
}

static const Row *
read_row(Jsonb *document, const char *name, TupleDesc columns)
{
	const JsonbValue *values = find(&document->root, name);
	const JsonbValue *unchanged = find(&document->root, "unchanged");
	Row *row;

	if (values == NULL)
		return NULL;
	row = palloc(sizeof(Row));
	*row = row_create(columns->natts);
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		const char *column_name = NameStr(column->attname);
		const JsonbValue *value = find(values->val.binary.data, column_name);

		row->values[i] = (Datum) 0;
		row->nulls[i] = !column_is_in_wal(column) || (value != NULL && value->type != jbvString);
		if (row->nulls[i])
			continue;
		if (value != NULL)
			row->values[i] = read_value(value, column);
		else if (column->attlen == -1 && find(unchanged->val.binary.data, column_name) != NULL)
			row->values[i] = unchanged_value();
		else
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN), errreason(REASON_EVENT_BLOCKED),
					errmsg("the event is older than column \"%s\"", column_name));
	}
	return row;
}

void
row_text_read(Bytes text, TupleDesc columns, Change *change)
{
	Jsonb *document = jsonb_from_text(pnstrdup(text.data, text.length));

	change->old_row = read_row(document, "before", columns);
	change->new_row = read_row(document, "after", columns);
}

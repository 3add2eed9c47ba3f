/*
 * row_text.c
 *		The rows of a change as JSON of their values' own text, which no option can make unwritable.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "encode/json.h"
#include "encode/size_limit.h"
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

static bool
is_written(TupleDesc columns, const Row *row, int position)
{
	Form_pg_attribute column = TupleDescAttr(columns, position);

	return column_is_in_wal(column) && !is_unchanged(column, row, position);
}

static uint64
least_row_size(TupleDesc columns, const Row *row, uint64 enough)
{
	uint64 size = 0;

	for (int i = 0; row != NULL && i < columns->natts && size <= enough; i++)
		if (is_written(columns, row, i) && !row->nulls[i])
			size += least_text_size(TupleDescAttr(columns, i)->atttypid, row->values[i], enough);
	return size;
}

static uint64
escaped_size(const char *text)
{
	uint64 size = 0;

	for (const unsigned char *c = (const unsigned char *) text; *c != '\0'; c++)
		size += !json_byte_needs_escape(*c) ? 1 : json_escape_letter(*c) ? 2 : strlen("\\u0000");
	return size;
}

/* Returns false as soon as it is clear that the text would pass the limit. */
static bool
write_row(StringInfo out, const char *name, TupleDesc columns, const Row *row, uint64 limit)
{
	if (row == NULL)
		return true;
	write_name(out, name);
	appendStringInfoString(out, ":{");
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Oid output;
		bool is_varlena;
		char *text;

		if (!is_written(columns, row, i))
			continue;
		write_name(out, NameStr(column->attname));
		appendStringInfoChar(out, ':');
		getTypeOutputInfo(column->atttypid, &output, &is_varlena);
		text = row->nulls[i] ? NULL : OidOutputFunctionCall(output, row->values[i]);
		if (text == NULL)
			appendStringInfoString(out, "null");
		else if (out->len + escaped_size(text) > limit)
			return false;
		else
			escape_json(out, text);
	}
	appendStringInfoChar(out, '}');
	return true;
}

Bytes
row_text_write(TupleDesc columns, const Row *old_row, const Row *new_row, uint64 limit)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoChar(&out, '{');
	if (least_row_size(columns, old_row, limit) + least_row_size(columns, new_row, limit) > limit ||
		!write_row(&out, "before", columns, old_row, limit) ||
		!write_row(&out, "after", columns, new_row, limit))
		return BYTES_NULL;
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

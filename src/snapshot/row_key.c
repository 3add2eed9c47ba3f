/*
 * row_key.c
 *		The values of a row's key, as the server holds them.
 *
 * Text would need input functions, which can run a domain's constraints and need not give back
 * what was printed. These bytes never leave the cluster: cursors are not dumped.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "compat.h"
#include "snapshot/row_key.h"

typedef struct KeyColumn
{
	int32 number;
	Oid type;
} KeyColumn;

void
row_key_append(StringInfo key, Form_pg_attribute column, Datum value)
{
	KeyColumn header = {column->attnum, column->atttypid};
	char *end;
	int size;

	if (column->attlen == -1)
		value = PointerGetDatum(PG_DETOAST_DATUM(value));
	size = (int) datumEstimateSpace(value, false, column->attbyval, column->attlen);
	appendBinaryStringInfo(key, (const char *) &header, sizeof(header));
	enlargeStringInfo(key, size);
	end = key->data + key->len;
	datumSerialize(value, false, column->attbyval, column->attlen, &end);
	key->len += size;
}

static int
position_in_index(Relation index, int column_number)
{
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		if (index->rd_index->indkey.values[i] == column_number)
			return i;
	return -1;
}

Datum *
row_key_values(const char *key, int length, Relation table, Relation index)
{
	int missing = IndexRelationGetNumberOfKeyAttributes(index);
	Datum *values = palloc(missing * sizeof(Datum));
	char *next = unconstify(char *, key);

	for (; next < key + length; missing--)
	{
		KeyColumn column;
		int position;
		bool is_null;

		memcpy(&column, next, sizeof(column));
		next += sizeof(column);
		position = position_in_index(index, column.number);
		if (position < 0 ||
			TupleDescAttr(RelationGetDescr(table), column.number - 1)->atttypid != column.type)
			return NULL;
		values[position] = datumRestore(&next, &is_null);
	}
	return missing == 0 ? values : NULL;
}

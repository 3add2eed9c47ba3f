/*
 * filter_columns.c
 *		Reads the columns that row filters name. It locks no table.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xlog.h"
#include "catalog/pg_type.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "catalog/filter_columns.h"
#include "catalog/query.h"
#include "common/oid_list.h"
#include "common/wal.h"
#include "options/filter_syntax.h"

Oid
filter_column_type(Oid type, int32 *typmod)
{
	if (type < FirstNormalObjectId)
		return type;
	if (get_typtype(type) == TYPTYPE_DOMAIN)
		type = getBaseTypeAndTypmod(type, typmod);
	return type_is_enum(type) ? ANYENUMOID : type;
}

static char *
names_as_json(List *filters)
{
	StringInfoData json;
	ListCell *filter;
	ListCell *cell;

	initStringInfo(&json);
	appendStringInfoString(&json, "[null");
	foreach (filter, filters)
	{
		List *names = filter_column_names(lfirst(filter));

		foreach (cell, names)
		{
			appendStringInfoChar(&json, ',');
			escape_json(&json, lfirst(cell));
		}
	}
	appendStringInfoChar(&json, ']');
	return json.data;
}

const FilterColumns *
filter_columns_read(List *filters)
{
	FilterColumns *result = palloc0(sizeof(FilterColumns));
	List *rows;
	ListCell *cell;

	result->lsn = RecoveryInProgress() ? wal_flushed_end() : wal_inserted_end();
	rows = catalog_run("SELECT c.oid, attname, attnum, atttypid, atttypmod, attcollation"
					   "  FROM pg_class c LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum > 0"
					   "   AND attname IN (SELECT jsonb_array_elements_text($2::jsonb)::name)"
					   " WHERE c.oid >= $1::oid AND relkind IN ('r', 'p') ORDER BY c.oid",
					   int_to_text(FirstNormalObjectId), names_as_json(filters));
	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		FilterColumn *column;

		if (result->tables == NIL || llast_oid(result->tables) != row_get_oid(row, "oid"))
		{
			result->tables = lappend_oid(result->tables, row_get_oid(row, "oid"));
			result->columns = lappend(result->columns, NIL);
		}
		if (row_get_int(row, "attnum") == 0)
			continue;
		column = palloc(sizeof(FilterColumn));
		*column =
			(FilterColumn){row_get_text(row, "attname"), (AttrNumber) row_get_int(row, "attnum"),
						   row_get_oid(row, "atttypid"), (int32) row_get_int(row, "atttypmod"),
						   row_get_oid(row, "attcollation")};
		column->type = filter_column_type(column->type, &column->typmod);
		llast(result->columns) = lappend(llast(result->columns), column);
	}
	return result;
}

List *
filter_columns_of(const FilterColumns *columns, Oid table)
{
	return sorted_oids_have(columns->tables, table)
			   ? list_nth(columns->columns, sorted_oids_search(columns->tables, table))
			   : NIL;
}

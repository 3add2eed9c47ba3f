/*
 * filter_columns.h
 *		The columns that the names in a pipeline's row.filter options stood for at one moment.
 *
 * A filter's text has today's names, but it also applies to changes that were written under others.
 * A column's number is the same for both.
 */
#ifndef OUTBOX_CDC_CATALOG_FILTER_COLUMNS_H
#define OUTBOX_CDC_CATALOG_FILTER_COLUMNS_H

#include "access/attnum.h"
#include "access/xlogdefs.h"
#include "nodes/pg_list.h"

typedef struct FilterColumn
{
	const char *name;
	AttrNumber number;
	Oid type; /* from filter_column_type() */
	int32 typmod;
	Oid collation;
} FilterColumn;

typedef struct FilterColumns
{
	XLogRecPtr lsn; /* the end of the WAL just before they were read */
	List *tables;	/* the OIDs of all tables that existed, sorted */
	List *columns;	/* for each, a list of its FilterColumns that have one of the names */
} FilterColumns;

/*
 * The type that a filter takes a column to have: a domain's base type, and anyenum for an enum. So
 * no constraint of a user's runs, and the type also exists in the past that is being decoded.
 */
extern Oid filter_column_type(Oid type, int32 *typmod);

/* Takes the texts of the filters. */
extern const FilterColumns *filter_columns_read(List *filters);

/* The list for one table. NIL also if it did not exist. */
extern List *filter_columns_of(const FilterColumns *columns, Oid table);

#endif

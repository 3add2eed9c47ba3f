/*
 * column_filter.h
 *		Which of a table's columns may leave the server, and in what form.
 */
#ifndef OUTBOX_CDC_COLUMN_FILTER_H
#define OUTBOX_CDC_COLUMN_FILTER_H

#include "access/tupdesc.h"

#include "config/capture.h"
#include "route/column_mask.h"

typedef struct ColumnFilter
{
	List *options; /* of FilterOptions, all of which are obeyed */
	Oid table;
	List *table_names; /* of it and its ancestors, any of which a list may use */
	List *column_list; /* the publication's; NIL if it has none */
	bool counts_as_java;
} ColumnFilter;

/* For a table that holds rows. */
extern ColumnFilter column_filter_for(Oid table, const PublicationFilter *publication,
									  const Options *options);

/* Adds what was asked for it, or for an ancestor, before that became a part of captured_as. */
extern void column_filter_add_own_options(ColumnFilter *filter, const Capture *capture,
										  Oid captured_as);

/* Whether the publication has the column. If not, even the key lacks it. */
extern bool column_is_published(const ColumnFilter *filter, const char *name);

/* Whether the options let it through as well. */
extern bool column_is_wanted(const ColumnFilter *filter, const char *name);

/* NULL if it has none. Raises an error if its type cannot take the one that it is given. */
extern ColumnMask *column_filter_mask(const ColumnFilter *filter, Form_pg_attribute column);

/* The same for a column of the key. Raises an error if the key would give away what is hidden. */
extern ColumnMask *column_filter_key_mask(const ColumnFilter *filter, Form_pg_attribute column);

/* A copy in which the columns that are not wanted count as dropped. */
extern TupleDesc column_filter_descriptor(const ColumnFilter *filter, TupleDesc columns);

#endif

/*
 * column_filter.h
 *		Which of a table's columns may leave the server, and in what form.
 */
#ifndef OUTBOX_CDC_COLUMN_FILTER_H
#define OUTBOX_CDC_COLUMN_FILTER_H

#include "access/tupdesc.h"

#include "catalog/capture.h"
#include "route/column_mask.h"

typedef struct ColumnFilter
{
	List *options; /* of FilterOptions, all of which are obeyed */
	Oid table;
	List *table_names; /* of it and its ancestors, any of which a list may use */
	List *column_list; /* the publication's; NIL if it has none */
	List *remembered;  /* of HiddenMatch, oldest first, each under a name that a column has or had */
	const char *pipeline_name; /* that remembers them; NULL for the plugin on its own */
	bool counts_as_java;

	/* Only for deciding what to remember. An include list may also use one of the names. */
	bool ignores_include_lists;
	List *partition_names;
} ColumnFilter;

/* The whole names of the options that hide a column; each NULL if none does. */
typedef struct ColumnHiding
{
	const char *exclusion;
	const char *mask;
	bool in_keys; /* the mask is a hash, and applies to keys too */
} ColumnHiding;

/* For a table that holds rows. */
extern ColumnFilter column_filter_for(Oid table, const PublicationFilter *publication,
									  const Options *options);

/*
 * Adds what was asked for it, or for an ancestor, before that became a part of captured_as. Adds
 * too what the pipeline remembers having hidden in those tables, or under any of the names.
 */
extern void column_filter_add_own_options(ColumnFilter *filter, const Capture *capture,
										  Oid captured_as);

extern ColumnHiding column_filter_hiding(const ColumnFilter *filter, const char *name);

/* Whether the publication has the column. If not, even the key lacks it. */
extern bool column_is_published(const ColumnFilter *filter, const char *name);

/* Whether the options let it through as well. */
extern bool column_is_wanted(const ColumnFilter *filter, const char *name);

/* NULL if it has none. Raises an error if its type cannot take the one that it is given. */
extern ColumnMask *column_filter_mask(const ColumnFilter *filter, Form_pg_attribute column);

/* The same for a column of the key. Raises an error if the key would give away what is hidden. */
extern ColumnMask *column_filter_key_mask(const ColumnFilter *filter, Form_pg_attribute column);

/* A copy in which the columns that are not wanted count as dropped, and masked ones have no
 * default. */
extern TupleDesc column_filter_descriptor(const ColumnFilter *filter, TupleDesc columns);

#endif

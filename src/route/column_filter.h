/*
 * column_filter.h
 *		Which of a table's columns may leave the server, and under what mask.
 */
#ifndef OUTBOX_CDC_ROUTE_COLUMN_FILTER_H
#define OUTBOX_CDC_ROUTE_COLUMN_FILTER_H

#include "access/tupdesc.h"

#include "catalog/capture.h"
#include "encode/schema.h"
#include "options/mask_rule.h"

/* A MaskRule, prepared for one column. */
typedef struct ColumnMask
{
	const MaskRule *rule;
	bool is_binary;
	bool counts_as_java; /* a character above U+FFFF counts as two */
	int longest;		 /* the column's declared length, to which a hash is cut */
	bool withholds_hash; /* as in Capture */

	/* Unless it is 0, this stands for every value, even one that is null or not in the WAL. */
	Datum constant;
	Datum replacement; /* under MASK_REPLACE, for every value but null */
} ColumnMask;

/* Whether the mask, which may be NULL, has no use for the value. */
static inline bool
column_mask_ignores_value(const ColumnMask *mask)
{
	return mask != NULL && mask->rule->kind <= MASK_REPLACE;
}

/* Everything that can hide a column of one table. A column is hidden if any of it says so. */
typedef struct ColumnFilter
{
	List *options; /* of FilterOptions, all of which are obeyed */
	Oid table;
	List *table_names; /* of it and its ancestors, any of which an option's list may use */
	List *column_list; /* the publication's; NIL if it has none */
	List *remembered; /* of HiddenMatch, oldest first, each under a name that a column has or had */
	const char *pipeline_name; /* that remembers them; NULL for the plugin on its own */
	bool counts_as_java;
	bool withholds_hashes;
	bool never_spares_keys; /* whatever column.filters.spare.keys says */

	/* Only hiding.c sets these two, to decide what to remember. */
	bool ignores_include_lists;
	List *partition_names; /* an include list may also use one of these */
} ColumnFilter;

/* The whole names of the options that hide a column; each NULL if none does. */
typedef struct ColumnHiding
{
	const char *exclusion;
	const char *mask;
	bool in_keys; /* the mask is a hash, and applies to keys too */
} ColumnHiding;

/* Returns the filter of a table under the options and the publication, which may be NULL. */
extern ColumnFilter column_filter_for(Oid table, const PublicationFilter *publication,
									  const Options *options);

/*
 * Adds the options that the table, or an ancestor, was given before it became a partition of
 * captured_as. Also adds what the pipeline remembers having hidden in those tables, or in any table
 * that had one of their names.
 */
extern void column_filter_add_own_options(ColumnFilter *filter, const Capture *capture,
										  Oid captured_as);

extern ColumnHiding column_filter_hiding(const ColumnFilter *filter, const char *name);

/* Whether the publication has the column. If not, even the key lacks it. */
extern bool column_is_published(const ColumnFilter *filter, const char *name);

/* Whether the column is published, and no option excludes it. */
extern bool column_is_wanted(const ColumnFilter *filter, const char *name);

/* Returns the column's mask, or NULL. Raises an error if its type cannot take that mask. */
extern ColumnMask *column_filter_mask(const ColumnFilter *filter, Form_pg_attribute column);

/* The same for a column of the key. Raises an error if the key would give away what is hidden. */
extern ColumnMask *column_filter_key_mask(const ColumnFilter *filter, Form_pg_attribute column);

/* Returns a copy in which unwanted columns count as dropped, and masked ones have no default. */
extern TupleDesc column_filter_descriptor(const ColumnFilter *filter, TupleDesc columns);

extern bool column_type_can_be_masked(Oid type);

/* Takes a value that is neither null nor an on-disk TOAST pointer, and returns one of its type. */
extern Datum column_mask_apply(const ColumnMask *mask, Datum value);

/* Adds the parameter by which Debezium marks a masked column's schema. */
extern void column_mask_describe(const ColumnMask *mask, LogicalSchema *schema);

#endif

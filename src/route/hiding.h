/*
 * hiding.h
 *		Remembers what a pipeline hides now, so that it stays hidden whatever changes next.
 */
#ifndef OUTBOX_CDC_HIDING_H
#define OUTBOX_CDC_HIDING_H

#include "route/column_filter.h"

/* The tables with their partitions and children, each once. Takes no lock. */
extern List *hiding_with_descendants(List *tables);

/* Every table whose changes the pipeline may have to deliver, with its descendants. */
extern List *hiding_all_tables(const Capture *capture);

/* Those of the tables that are captured, or still have options of their own. */
extern List *hiding_captured_among(const Capture *capture, List *tables);

/* The ordinary and partitioned tables that users have in a schema, or in all if it is invalid. */
extern List *hiding_tables_in_schema(Oid schema);

/*
 * Remembers the hidden columns of these tables. Returns, as schema.table.column, those of which
 * the options alone would now show more.
 */
extern List *hiding_remember(const Capture *capture, List *tables, MatchCause cause);

/* The same for one table, whose filter is at hand. */
extern void hiding_remember_filter(const Capture *capture, const ColumnFilter *filter);

/* Whether the exclude lists leave out the table or an ancestor, or one of these matches does. */
extern bool hiding_excludes_table(const Capture *capture, List *matches, Oid table);

/* Keeps out these tables, which were excluded before DDL. Returns those that needed it. */
extern List *hiding_keep_excluded(const Capture *capture, List *tables);

#endif

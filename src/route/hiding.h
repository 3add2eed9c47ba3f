/*
 * hiding.h
 *		Remembers what a pipeline hides now, so that it stays hidden whatever changes next.
 */
#ifndef OUTBOX_CDC_ROUTE_HIDING_H
#define OUTBOX_CDC_ROUTE_HIDING_H

#include "catalog/spool_changes.h"
#include "route/column_filter.h"

/* Returns the tables with their partitions and children, each once. Takes no lock. */
extern List *hiding_with_descendants(List *tables);

/* Returns every table whose changes the pipeline may have to deliver, with its descendants. */
extern List *hiding_all_tables(const Capture *capture);

/* Returns those of the tables that are captured, or still have options of their own. */
extern List *hiding_captured_among(const Capture *capture, List *tables);

/* Returns users' ordinary and partitioned tables in a schema, or with InvalidOid in all. */
extern List *hiding_tables_in_schema(Oid schema);

/*
 * Remembers the hidden columns of these tables. Returns, as schema.table.column, the columns that
 * are hidden more by what is remembered than by the options alone. For a call, it also stores
 * a NewlyHidden for each column of which the options hide more than was remembered.
 */
extern List *hiding_remember(const Capture *capture, List *tables, MatchCause cause);

/* Remembers the hidden columns of one table, whose filter is at hand. */
extern void hiding_remember_filter(const Capture *capture, const ColumnFilter *filter);

/*
 * Whether it is shown again, or hidden just as it was before. Of a table that has been dropped,
 * that is known only if the pipeline's own settings are as they were.
 */
extern bool hiding_is_undone(const Pipeline *pipeline, const NewlyHidden *hidden);

/* Whether the exclude lists leave out the table or an ancestor, or one of these matches does. */
extern bool hiding_excludes_table(const Capture *capture, List *matches, Oid table);

/*
 * Remembers that these tables, which were excluded before some DDL, stay excluded. Returns those
 * that the options would no longer exclude.
 */
extern List *hiding_keep_excluded(const Capture *capture, List *tables);

/* Returns matches by number for those of the tables that the exclude lists leave out. */
extern List *hiding_exclusions(const Capture *capture, List *tables);

/*
 * Call it after a change to the exclude lists. The undelivered changes of a removed table would be
 * sent once no list has it, so what the former lists left out of such a table stays excluded.
 */
extern void hiding_keep_removed_excluded(const Capture *former, const Capture *capture);

#endif

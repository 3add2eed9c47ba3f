/*
 * row_filter.h
 *		A publication's row filter, with the meaning that it has in logical replication.
 */
#ifndef OUTBOX_CDC_ROW_FILTER_H
#define OUTBOX_CDC_ROW_FILTER_H

#include "plugin/router.h"

typedef struct RowFilter RowFilter;

/*
 * For the rows of "stored", of which the OPERATION_* bits in "operations" are published. NULL if
 * there is no filter. Lives as long as CurrentMemoryContext.
 */
extern RowFilter *row_filter_create(Relation stored, const PublicationFilter *publication,
									int operations);

/* Whether it needs the column at a position of a Row. A NULL filter needs none. */
extern bool row_filter_reads(const RowFilter *filter, int position);

/* For a whole row. A NULL filter passes all. */
extern bool row_filter_passes(RowFilter *filter, const Row *row);

/*
 * Returns whether the change is published. An update that takes a row into the filter becomes an
 * insert, and one that takes it out a delete.
 */
extern bool row_filter_apply(RowFilter *filter, Change *change);

#endif

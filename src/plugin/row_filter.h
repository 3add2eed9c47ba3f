/*
 * row_filter.h
 *		Which rows of a table are published: a publication's WHERE, and the option row.filter.
 */
#ifndef OUTBOX_CDC_ROW_FILTER_H
#define OUTBOX_CDC_ROW_FILTER_H

#include "plugin/router.h"

typedef struct RowFilter RowFilter;

/*
 * For the rows of "stored", as of a commit that is being decoded, or with any LSN outside decoding.
 * NULL if there is no filter. Lives as long as CurrentMemoryContext.
 */
extern RowFilter *row_filter_create(const Capture *capture, Relation stored, Coverage coverage,
									XLogRecPtr commit_lsn);

/* A text that differs if the filter does, whatever the columns are called. Empty for NULL. */
extern const char *row_filter_describe(const RowFilter *filter);

/* A publication's WHERE as SQL. The caller has locked the table that it is written for. */
extern char *row_filter_publication_text(const PublicationFilter *filter);

/* Whether it needs the column at a position of a Row. A NULL filter needs none. */
extern bool row_filter_reads(const RowFilter *filter, int position);

/* Whether it was written for a later shape of the table, and so can judge none of these rows. */
extern bool row_filter_is_too_new(const RowFilter *filter);

/* Whether the WAL has all that it reads of an old row. */
extern bool row_filter_sees_old_rows(const RowFilter *filter);

/* Whether that makes it send the keys of rows outside it, given the OPERATION_* bits published. */
static inline bool
row_filter_shows_keys(const RowFilter *filter, int operations)
{
	return filter != NULL && !row_filter_sees_old_rows(filter) && (operations & OPERATION_DELETE);
}

#define FILTER_SHOWS_KEYS                                                                          \
	"An update or a delete of a row outside the filter sends a delete with that row's key."

/*
 * For an update or a delete. Whoever sets row.filter is told that keys will show, but a
 * publication's WHERE is expected to hide them. So if there is only that, this raises an error.
 */
extern void row_filter_refuse_unasked_keys(const RowFilter *filter, int operations);

/* For a row whose TOASTed values can be read. A NULL filter passes all. */
extern bool row_filter_passes(RowFilter *filter, const Row *row);

/*
 * Returns whether the change is published, and makes of it what keeps the topic equal to the rows
 * that pass. "key" is that of the table's records, and may be NULL for an insert.
 */
extern bool row_filter_apply(RowFilter *filter, const ColumnSet *key, Change *change);

#endif

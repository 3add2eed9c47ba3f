/*
 * table_form.h
 *		All that decides which records a table's rows become, in a shape that can be compared.
 */
#ifndef OUTBOX_CDC_PLUGIN_TABLE_FORM_H
#define OUTBOX_CDC_PLUGIN_TABLE_FORM_H

#include "nodes/bitmapset.h"
#include "utils/rel.h"

#include "catalog/capture.h"
#include "common/reason.h"

typedef struct TableForm TableForm;

/* How a table's topics have come to differ from it. All zeros means that they have not. */
typedef struct Drift
{
	Mend mend;
	const char *what;  /* completes a sentence that begins with the table's name */
	bool rows_are_new; /* as in Problem */
} Drift;

/* What has happened to the stored values between two forms. The sets hold columns' numbers. */
typedef struct ValueChanges
{
	const Bitmapset *recomputed;
	const Bitmapset *reused_names; /* new columns under which older records may have values */
} ValueChanges;

/*
 * Returns the form of a table that the selection covers, in CurrentMemoryContext, or NULL for an
 * outbox. A partitioned table has one too, with what its partitions take from it. A table that the
 * stream would refuse raises no error here.
 */
extern const TableForm *table_form_read(const Capture *capture, const TableSelection *selection,
										Relation table, Coverage coverage);

/* What it takes to mend a topic that has the first form, if the table has the second. */
extern Drift table_form_compare(const TableForm *before, const TableForm *after,
								ValueChanges changes);

/* The drift of a table none of whose rows are in its topics, which may hold other keys. */
extern Drift table_form_unsent(const TableForm *form, const char *what);

/* Returns the drift that needs more to mend it, or the first if both need the same. */
static inline Drift
drift_worse(Drift first, Drift second)
{
	return second.mend > first.mend ? second : first;
}

#endif

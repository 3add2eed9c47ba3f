/*
 * row_text.h
 *		The rows of a change as JSON of their values' own text, which no option can make unwritable.
 *
 * {"before": {"id": "1"}, "after": {"id": "1"}, "unchanged": ["body"]}, in the database's encoding.
 * A row that the change lacks is left out, and so is a value that the WAL lacks, which is listed.
 */
#ifndef OUTBOX_CDC_ROW_TEXT_H
#define OUTBOX_CDC_ROW_TEXT_H

#include "plugin/router.h"

/* Null if the text would have more bytes than the limit. */
extern Bytes row_text_write(TupleDesc columns, const Row *old_row, const Row *new_row,
							uint64 limit);

/* Sets the change's rows. Runs input functions, and so the constraints of any domain. */
extern void row_text_read(Bytes text, TupleDesc columns, Change *change);

#endif

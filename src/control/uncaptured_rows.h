/*
 * uncaptured_rows.h
 *		Rows that ALTER TABLE brings into an outbox with no insert to decode.
 */
#ifndef OUTBOX_CDC_UNCAPTURED_ROWS_H
#define OUTBOX_CDC_UNCAPTURED_ROWS_H

#include "nodes/nodes.h"

typedef struct OutboxStorage OutboxStorage;

/* Call these around a utility statement. The first returns NULL unless it alters an outbox. */
extern OutboxStorage *uncaptured_rows_before(const Node *statement);
extern void uncaptured_rows_after(const OutboxStorage *before);

/* Rows of this table or partition from transactions before the result may be such rows. */
extern uint64 uncaptured_rows_end(Oid table);

#endif

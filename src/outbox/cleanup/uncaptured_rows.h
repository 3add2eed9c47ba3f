/*
 * uncaptured_rows.h
 *		Rows that ALTER TABLE brings into an outbox with no insert to decode.
 */
#ifndef OUTBOX_CDC_OUTBOX_CLEANUP_UNCAPTURED_ROWS_H
#define OUTBOX_CDC_OUTBOX_CLEANUP_UNCAPTURED_ROWS_H

#include "nodes/pg_list.h"

typedef struct OutboxStorage OutboxStorage;

/* Call these around a utility statement. The first returns NULL unless it alters an outbox. */
extern OutboxStorage *uncaptured_rows_before(const Node *statement);
extern void uncaptured_rows_after(const OutboxStorage *before);

/* The OIDs of all outboxes, for a hook. NIL where the catalog cannot be read. */
extern List *uncaptured_rows_outboxes(void);

/* Takes all rows so far for such rows, and keeps writers out until the transaction ends. */
extern void uncaptured_rows_note_all(Oid outbox);

/* Rows of this table or partition from transactions before the result may be such rows. */
extern uint64 uncaptured_rows_end(Oid table);

/*
 * Outboxes that DDL may bring back into a publication, with no trace in its catalog rows.
 */

/* Call these around a utility statement. The first returns the outboxes that it might concern. */
extern List *returning_outboxes_before(const Node *statement);
extern void returning_outboxes_after(const Node *statement, List *outboxes);

#endif

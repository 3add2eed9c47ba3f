/*
 * republished_outboxes.h
 *		Outboxes that DDL may bring back into a publication, with no trace in its catalog rows.
 */
#ifndef OUTBOX_CDC_OUTBOX_CLEANUP_REPUBLISHED_OUTBOXES_H
#define OUTBOX_CDC_OUTBOX_CLEANUP_REPUBLISHED_OUTBOXES_H

#include "nodes/pg_list.h"

/* Call these around a utility statement. The first returns the outboxes that it might concern. */
extern List *returning_outboxes_before(const Node *statement);
extern void returning_outboxes_after(const Node *statement, List *outboxes);

#endif

/*
 * attachment.h
 *		Dates the attachment of a partition to an outbox table, for clean-up.
 */
#ifndef OUTBOX_CDC_ATTACHMENT_H
#define OUTBOX_CDC_ATTACHMENT_H

#include "nodes/primnodes.h"

/* The table that the statement attaches, or NULL. */
extern const RangeVar *attachment_partition(const Node *statement);

/* Call after the statement has run. */
extern void attachment_note(const RangeVar *name);

#endif

/*
 * uncaptured_rows.h
 *		Keeps clean-up from the rows that DDL brings into an outbox with no insert to decode.
 */
#ifndef OUTBOX_CDC_OUTBOX_CLEANUP_UNCAPTURED_ROWS_H
#define OUTBOX_CDC_OUTBOX_CLEANUP_UNCAPTURED_ROWS_H

#include "nodes/pg_list.h"

/* What was noted before a statement, to be compared with the state after it. */
typedef struct OutboxesBefore
{
	Oid altered;	  /* the outbox or partition that an ALTER TABLE names, or invalid */
	List *files;	  /* the relfilenodes of that table and its partitions */
	List *candidates; /* the outboxes that the statement may bring back into a publication */
} OutboxesBefore;

/* Call these two around every utility statement. */
extern OutboxesBefore uncaptured_rows_before(const Node *statement);
extern void uncaptured_rows_after(const Node *statement, const OutboxesBefore *before);

#endif

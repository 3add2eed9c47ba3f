/*
 * outbox_rows.h
 *		Lists and deletes the rows of an outbox table. Call both in a transaction.
 */
#ifndef OUTBOX_CDC_OUTBOX_ROWS_H
#define OUTBOX_CDC_OUTBOX_ROWS_H

#include "config/pipeline.h"

typedef struct OutboxRows
{
	List *pipeline_ids; /* all that have the table as an outbox */
	int64 retention;	/* the longest of theirs, in microseconds */
	uint64 captured_from;
	List *batches;
	bool more; /* than one round takes */
} OutboxRows;

/* Rows that are old enough, and that the pipelines have delivered or will. */
extern OutboxRows outbox_rows_list(Oid table);

/* Returns false, having deleted nothing, if the list can no longer be trusted. */
extern bool outbox_rows_delete(Oid table, const OutboxRows *rows, char **batch);

#endif

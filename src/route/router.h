/*
 * router.h
 *		Turns a change into the records that Debezium would write for it.
 */
#ifndef OUTBOX_CDC_ROUTER_H
#define OUTBOX_CDC_ROUTER_H

#include "route/envelope.h"

typedef struct Change
{
	int operation; /* one OPERATION_* bit */
	XLogRecPtr lsn;
	uint64 number;		/* among the transaction's changes to all tables */
	const Row *old_row; /* NULL if the WAL has none; outside the replica identity all is null */
	const Row *new_row;
} Change;

typedef struct Router Router;

extern Router *router_create(const char *source_name, const char *database_name, uint32 epoch,
							 RecordSink *sink);
extern void router_begin_transaction(Router *router, const SourceTransaction *transaction);
extern void router_route(Router *router, RoutedTable *table, const Change *change);

/* After an error: the id of the event that was being encoded, or NULL if none was. */
extern const char *router_interrupted_event(const Router *router);

#endif

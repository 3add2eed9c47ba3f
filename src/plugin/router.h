/*
 * router.h
 *		Turns a change into the records that Debezium would write for it.
 */
#ifndef OUTBOX_CDC_PLUGIN_ROUTER_H
#define OUTBOX_CDC_PLUGIN_ROUTER_H

#include "catalog/capture.h"
#include "outbox/outbox.h"
#include "plugin/key_holders.h"
#include "route/envelope.h"
#include "route/side_topic.h"

typedef struct Change
{
	int operation; /* one OPERATION_* bit */
	XLogRecPtr lsn;
	const Row *old_row; /* NULL if the WAL has none; outside the replica identity all is null */
	const Row *new_row;
	const RowMarks *marks; /* only where the holders of a deferrable key are followed */
	const Row *tested_row; /* new_row with the large values that a row filter reads; or NULL */
} Change;

/* The envelope's op. */
static inline char
operation_code(int operation)
{
	if (operation == OPERATION_INSERT)
		return 'c';
	if (operation == OPERATION_UPDATE)
		return 'u';
	return operation == OPERATION_DELETE ? 'd' : 't';
}

/* Of one row of a snapshot: its own, and a copy for topic.shared. */
#define MOST_RECORDS_PER_ROW 2

typedef struct Router Router;

extern Router *router_create(const Capture *capture, const char *database_name, RecordSink *sink);

/* Has changes with marks noted there, and leaves out the deletes of keys that are not free. */
extern void router_follow_keys(Router *router, KeyHolders *holders);

extern void router_begin_transaction(Router *router, const SourceTransaction *transaction);

/*
 * For a transaction that has touched a captured table but has no record. It counts in
 * source.sequence.
 */
extern void router_pass_transaction(Router *router, XLogRecPtr commit_end);

/* Takes the number of its last change. A lone message needs no end. */
extern void router_end_transaction(Router *router, uint64 changes);

/*
 * Errors between these two are blamed on the change, whose number counts the transaction's changes
 * to all tables. The first returns false, and begins nothing, if an operator has skipped it.
 */
extern bool router_begin_change(Router *router, uint64 number);
extern void router_end_change(Router *router);

extern void router_route(Router *router, RoutedTable *table, const Change *change);
extern void router_route_outbox(Router *router, Outbox *outbox, const Row *row);
extern void router_route_message(Router *router, const Message *message);

/* Sends a schema change. Call it between changes, and at most once after each. */
extern void router_announce(Router *router, uint64 after_change, const SchemaChange *change);

/*
 * For a router that sees no transactions. It keeps the pointer, and may be given outbox rows too.
 */
extern void router_begin_snapshot(Router *router, const SnapshotRead *read);
extern void router_route_snapshot(Router *router, RoutedTable *table, const Row *row);

/*
 * Sends what a delete would have, for a key in the table's topic that has no row; table->shared
 * needs a call of its own. The key's bytes, schema and partition are used as they are. key_json has
 * its members for the old row, and is null unless the key is of today's form.
 */
extern void router_route_lost_key(Router *router, RoutedTable *table, Bytes key,
								  RecordSchema *key_schema, Bytes key_json, int32 partition);

/* As router_begin_change(), for the row that the SnapshotRead now names. */
extern bool router_begin_row(Router *router);

/* What router_divert() has changed. */
typedef struct Diversion
{
	RecordSink *sink;
	bool counts_events;
	KeyHolders *holders;
} Diversion;

/* Between these two, records go to another sink, and do not count in their transaction. */
extern Diversion router_divert(Router *router, RecordSink *sink);
extern void router_end_diversion(Router *router, Diversion diversion);

/* After an error: whether an event was being encoded, and which. */
extern bool router_interrupted_event(const Router *router, EventPosition *event);

#endif

/*
 * horizon.h
 *		From when on a table's records in Kafka show no more than its records do today.
 *
 * Older ones may have a column that has since been hidden or dropped, in any field or header, or be
 * those of an earlier table of the same name. No look at a record can rule that out, so whatever
 * brings it about moves the table's horizon, and cdc_tail() shows only what lies beyond.
 */
#ifndef OUTBOX_CDC_CATALOG_HORIZON_H
#define OUTBOX_CDC_CATALOG_HORIZON_H

#include "catalog/pipeline.h"

typedef enum HorizonCause
{
	HORIZON_OPTIONS, /* they hold for all that the next worker sends, and the last may still run */
	HORIZON_DDL,	 /* it holds for later changes, and earlier ones may be yet to be sent */
	HORIZON_JOINED,	 /* the table is new, and those that were removed may have changes to send */
} HorizonCause;

/* Call it before each utility statement that is not a part of another. */
extern void horizon_before_statement(void);

/* A NULL name stands for all pipelines. It does nothing while the catalog awaits its update. */
extern void horizon_move(const char *pipeline_name, Oid table, HorizonCause cause);

/* A worker calls it before it sends or spools anything. */
extern void horizon_note_start(const Pipeline *pipeline);

/* The manager calls these two now and then. */
extern void horizon_note_deliveries(void);
extern void horizon_forget_leftovers(void);

/* The times are Kafka's, in milliseconds since 1970. One that is yet to come is PG_INT64_MAX. */
typedef struct Horizon
{
	int64 at;		 /* no record that was sent before is beyond the horizon */
	XLogRecPtr lsn;	 /* nor is a change that committed before this position */
	int64 passed_at; /* and no such change was sent from this time on */
} Horizon;

/* The horizon that a table has with its ancestors and descendants. */
extern Horizon horizon_of(const Pipeline *pipeline, Oid table);

#endif

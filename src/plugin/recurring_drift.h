/*
 * recurring_drift.h
 *		Reports drift that any row can cause once for each repair, and not for each row.
 */
#ifndef OUTBOX_CDC_PLUGIN_RECURRING_DRIFT_H
#define OUTBOX_CDC_PLUGIN_RECURRING_DRIFT_H

#include "common/record.h"

/* The reports of one module. */
typedef struct RecurringDrift RecurringDrift;

/* Lives as long as CurrentMemoryContext. */
extern RecurringDrift *recurring_drift_create(RecordSink *sink);

/*
 * Whether no earlier report of this cause stands for the transaction that ends at "commit_end". The
 * caller numbers its own causes.
 */
extern bool recurring_drift_is_news(RecurringDrift *drift, Oid table, int cause,
									XLogRecPtr commit_end);

/* Passes the problem to the sink. Call it only if it is news. */
extern void recurring_drift_report(RecurringDrift *drift, int cause, Problem problem);

#endif

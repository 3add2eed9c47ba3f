/*
 * history.h
 *		The lasting record of what has gone wrong with a pipeline, and what was done about it.
 *
 * The history only grows, except for the entries of outages.h. A gap with no end gets one later.
 */
#ifndef OUTBOX_CDC_CATALOG_HISTORY_H
#define OUTBOX_CDC_CATALOG_HISTORY_H

#include "catalog/pipeline.h"
#include "common/reason.h"

typedef enum HistoryKind
{
	HISTORY_GAP,
	HISTORY_SKIP,
	HISTORY_RESOLUTION,
	HISTORY_GUARD,
	HISTORY_FAILURE,
	HISTORY_TAKEOVER,
	HISTORY_PROBLEM,
	HISTORY_REPAIR,
	HISTORY_ACKNOWLEDGEMENT,
	HISTORY_UNHIDE,
	HISTORY_EXPIRY,
	HISTORY_SUCCESSION,
	HISTORY_CHANGE,
	HISTORY_DRY_RUN,
	HISTORY_MOVE,
} HistoryKind;

/* Adds an entry about the WAL between two positions, either of which may be invalid. */
extern void history_add(const Pipeline *pipeline, HistoryKind kind, XLogRecPtr from, XLogRecPtr to,
						const char *detail);

/* Whether the pipeline has a gap with no end, as it has between a dry run and its next start. */
extern bool history_has_open_gap(const Pipeline *pipeline);

/* Gives that gap its range. Returns false if there is none. */
extern bool history_close_gap(const Pipeline *pipeline, XLogRecPtr from, XLogRecPtr to,
							  const char *detail);

/* The pipeline's CatalogRows, oldest first, with all columns of outbox_cdc.history. */
extern List *history_list(const Pipeline *pipeline);

/* Whether the pipeline has been moved, and no option of its Kafka client has changed since. */
extern bool history_has_current_move(const Pipeline *pipeline);

/* When the pipeline last stopped with a failure, or 0. */
extern TimestampTz history_last_failure_at(const Pipeline *pipeline);

/* Whether the pipeline has ever stopped for this reason at this position. */
extern bool history_has_failure(const Pipeline *pipeline, Reason reason, XLogRecPtr to);

#endif

/*
 * history.h
 *		The lasting record of what has gone wrong with a pipeline, and what was done about it.
 */
#ifndef OUTBOX_CDC_CATALOG_HISTORY_H
#define OUTBOX_CDC_CATALOG_HISTORY_H

#include "catalog/pipeline.h"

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
} HistoryKind;

/* Either position may be invalid. */
extern void history_add(const Pipeline *pipeline, HistoryKind kind, XLogRecPtr from, XLogRecPtr to,
						const char *detail);

#endif

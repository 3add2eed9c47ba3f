/*
 * history.h
 *		The lasting record of what has gone wrong with a pipeline, and what was done about it.
 *
 * The history only grows. A problem is something that a worker has found wrong with a table. It
 * stays in the status until it is mended or acknowledged, and both its start and its end enter the
 * history.
 */
#ifndef OUTBOX_CDC_CATALOG_HISTORY_H
#define OUTBOX_CDC_CATALOG_HISTORY_H

#include "datatype/timestamp.h"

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
} HistoryKind;

/* Adds an entry about the WAL between two positions, either of which may be invalid. */
extern void history_add(const Pipeline *pipeline, HistoryKind kind, XLogRecPtr from, XLogRecPtr to,
						const char *detail);

/* The pipeline's CatalogRows, oldest first, with all columns of outbox_cdc.history. */
extern List *history_list(const Pipeline *pipeline);

typedef struct StoredProblem
{
	Oid table;
	const char *reason;
	const char *detail;
	const char *hint;
	TimestampTz since;
} StoredProblem;

/* Adds the problem and enters it in the history, or notes that it has happened again. */
extern void problem_store(const Pipeline *pipeline, const SharedProblem *problem);

/* The StoredProblems that have not been mended, oldest first. */
extern List *problem_list(const Pipeline *pipeline);

/* Moves the problems that have been mended to the history. */
extern void problem_end_mended(const Pipeline *pipeline);

/*
 * Moves the problems of one reason to the history as acknowledged, and returns how many. An invalid
 * table stands for all tables.
 */
extern int problem_acknowledge(const Pipeline *pipeline, const char *reason, Oid table);

#endif

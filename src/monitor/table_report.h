/*
 * table_report.h
 *		How each captured table is doing, for cdc_tables().
 */
#ifndef OUTBOX_CDC_MONITOR_TABLE_REPORT_H
#define OUTBOX_CDC_MONITOR_TABLE_REPORT_H

#include "catalog/verification.h"

/* Where several are true of a table, the last one is shown. */
typedef enum SyncState
{
	SYNC_IN_SYNC,
	SYNC_OUTBOX, /* it has events, and no rows to be in sync */
	SYNC_VERIFYING,
	SYNC_SNAPSHOTTING,
	SYNC_INCOMPLETE, /* its first snapshot is paused, has failed or was cancelled */
	SYNC_STALE,
	SYNC_REPAIRING,
	SYNC_DRY_RUN, /* or one has ended, and its gap is yet to be recorded */
} SyncState;

extern const char *const sync_state_names[];

/* One row of cdc_tables(). The lists are of strings. */
typedef struct TableReport
{
	Oid table;
	const char *topic; /* NULL for an outbox, or if the options give it no legal one */
	bool key_is_known; /* false for an outbox, and while the table is locked */
	List *key_columns;
	Jsonb *options;
	SyncState state;
	const char *stale_reason; /* or NULL */
	TimestampTz stale_since;
	const StoredVerification *verification; /* or NULL */
	List *expired_partitions;
	List *limits;
} TableReport;

/* The report is valid only during the call. */
typedef void (*TableReportCallback)(const Pipeline *pipeline, const TableReport *report,
									void *argument);

/*
 * Reports on each table whose name the pipeline's records have. There are none if the pipeline has
 * a bad option or no publication. It waits for no lock on a user's table.
 */
extern void table_report_each(const Pipeline *pipeline, TableReportCallback callback,
							  void *argument);

#endif

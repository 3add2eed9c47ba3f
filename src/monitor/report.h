/*
 * report.h
 *		How a pipeline and its snapshots are doing.
 *
 * A report reads only shared memory and the catalog. It never decodes WAL or calls Kafka, and it
 * does not depend on the worker being alive.
 */
#ifndef OUTBOX_CDC_MONITOR_REPORT_H
#define OUTBOX_CDC_MONITOR_REPORT_H

#include "catalog/snapshot_job.h"
#include "monitor/spool_report.h"
#include "shmem/shared.h"

/* The "state" of cdc_status(). It is worked out for each report, and stored nowhere. */
typedef enum PipelineState
{
	PIPELINE_STARTING,
	PIPELINE_STREAMING,
	PIPELINE_RETRYING,
	PIPELINE_PAUSED, /* by the user, or because nothing may run on this server */
	PIPELINE_FAILED,
	PIPELINE_SNAPSHOTTING,
	PIPELINE_FINISHED,
	PIPELINE_DRY_RUN,
	PIPELINE_STATE_COUNT,
} PipelineState;

extern const char *const report_state_names[];

/* One row of cdc_status(). */
typedef struct Report
{
	const Pipeline *pipeline;
	PipelineState state;
	ProblemList problems;
	SlotReport *slot;	   /* NULL if it has none */
	XLogRecPtr offset_lsn; /* invalid if not known */
	SpoolReport spool;
	bool refusing_writes;
	JobSummary snapshots;
	int64 dead_letters;
	List *drifts; /* of AssessedDrift */

	/* These are copied from shared memory, and start again from zero with the server. */
	LiveStatus live;
	SharedSpool live_spool;
	int64 events_published;
	int64 bytes_published;
	int64 rejected_messages;
	int64 oversized_placeholders;
	int64 kafka_transactions;
	int64 transaction_splits;
} Report;

/* One row of cdc_snapshot_status(). A figure that is not known is negative. */
typedef struct SnapshotReport
{
	const char *state;
	int64 rows_done;
	int64 rows_estimated;
	double fraction_done;
	double rows_per_second;
	double seconds_left;
} SnapshotReport;

/* Returns a Report for each of the pipelines. */
extern List *report_list(List *pipelines);

extern Report *report_for(const Pipeline *pipeline);

/* Estimates how far one of the pipeline's snapshots has got. */
extern SnapshotReport report_snapshot(const Report *pipeline, const SnapshotJob *job);

#endif

/*
 * my_pipeline.h
 *		The worker's own entry in shared memory, through which it reports and is told to stop.
 */
#ifndef OUTBOX_CDC_WORKER_CORE_MY_PIPELINE_H
#define OUTBOX_CDC_WORKER_CORE_MY_PIPELINE_H

#include "shmem/shared.h"

extern SharedPipeline *self;

/* Returns false if the pipeline needs no worker, or has one. */
extern bool self_attach(Oid database, const char *pipeline_id);

/* Whether the pipeline has been changed, or all have been disabled, since this worker attached. */
extern bool self_is_outdated(void);

/* Makes this worker outdated, as a change to its pipeline would. */
extern void self_retire(void);

/* Whether it was a change to the pipeline that ended the worker before this one. */
extern bool self_follows_change(void);

/* Retires this worker as a change would, and has the next started with no growing delay. */
extern void self_plan_restart(void);

/* For shared_xid_after_change(): the slot is new, or has passed over changes. */
extern void self_note_break_in_capture(void);

extern void self_report_snapshot(SnapshotProgress progress);
extern void self_report_snapshot_obstacle(Reason reason, const char *message, const char *hint);
extern void self_report_revision(int64 revision);
extern void self_report_publisher(pid_t pid);
extern void self_report_known_lsn(XLogRecPtr lsn);
extern void self_report_brokers(const BrokerFigures *brokers, int count);
extern void self_count_error(void);

/* The phase, with what holds the pipeline up or REASON_NONE. */
extern void self_report_phase(Phase phase, Reason reason, const char *message, const char *hint);

#endif

/*
 * state.h
 *		The state of this worker: its stage, what it runs, and its entry in shared memory.
 */
#ifndef OUTBOX_CDC_WORKER_CORE_STATE_H
#define OUTBOX_CDC_WORKER_CORE_STATE_H

#include "catalog/capture.h"
#include "catalog/pipeline.h"
#include "protocol/position.h"
#include "shmem/shared.h"

/*
 * A worker passes through these in order. It can go to STAGE_EXITING from any, and a spooler skips
 * STAGE_RESENDING. It never goes back. src/worker/README.md has the diagram.
 */
typedef enum WorkerStage
{
	STAGE_STARTING,	   /* reads the pipeline and provides its slot; there is no publisher */
	STAGE_RECONCILING, /* has a publisher; settles its position, then reads what to capture */
	STAGE_PREPARING,   /* has the slot and the capture; loads snapshot jobs and dead letters */
	STAGE_RESENDING,   /* sends dead letters and the spool, and may still run SQL */
	STAGE_STREAMING,   /* decodes the WAL, and must run no SQL */
	STAGE_EXITING,	   /* finishes delivery, and releases the publisher and the slot */
} WorkerStage;

typedef struct WorkerState
{
	WorkerStage stage;
	bool is_spooler;	 /* it decodes into the spool, and sends nothing to Kafka */
	bool follows_change; /* it was a change to the pipeline that ended the previous worker */

	/* Each of these is set once, by the start of the stage that is named. */
	Pipeline *pipeline;						 /* STAGE_RECONCILING */
	const Options *options;					 /* STAGE_RECONCILING */
	Capture *capture;						 /* STAGE_PREPARING */
	const struct DeliveryMode *delivery;	 /* STAGE_RESENDING; until then it has no callbacks */
	struct LogicalDecodingContext *decoding; /* STAGE_STREAMING */

	EventPosition resume_after; /* the sink has had this event, and all before it */

	/* Where the stream is. Only the WAL loop, and the spool's drain before it, write these two. */
	WalPosition decoded;  /* the end of the last WAL record that has been dealt with in full */
	bool mid_transaction; /* some records of the next commit may have been enqueued */

	bool mid_resend; /* dead letters have been sent again, but are not yet marked as sent */
} WorkerState;

/* Why a worker exits. This decides what the status shows, and how soon the next one starts. */
typedef enum WorkerExit
{
	WORKER_EXIT_OUTDATED,		 /* the pipeline has changed, or is not to run */
	WORKER_EXIT_RESTART,		 /* nothing is wrong, but the manager's backoff applies */
	WORKER_EXIT_RESTART_AT_ONCE, /* the next worker will get further, so it needs no backoff */
	WORKER_EXIT_FAILED,			 /* after an error, which the caller has reported */
} WorkerExit;

extern WorkerState MyWorker;

/* This worker's entry in shared memory, through which it reports and is told to stop. */
extern SharedPipeline *MyPipeline;

/* Takes the pipeline's entry. Returns false if the pipeline needs no worker, or has one. */
extern bool worker_attach(Oid database, const char *pipeline_id);

/* Moves on to the next stage, or to STAGE_EXITING. */
extern void worker_enter_stage(WorkerStage stage);

/* The only way out, apart from a FATAL error. Delivery is finished by main.c's exit callback. */
extern void worker_exit(WorkerExit why) __attribute__((noreturn));

/* Raises the error that stops the pipeline with identity_changed, and says what differs. */
extern void worker_raise_identity_changed(const char *difference);

/* Whether the pipeline has been changed, or all have been disabled, since this worker attached. */
extern bool worker_is_outdated(void);

/* Makes this worker outdated, as a change to its pipeline would. It exits at a suitable moment. */
extern void worker_retire(void);

/* The same, for a worker whose place a spooler is to take at once. It may exit right away. */
extern void worker_make_way(void);

/* Shows a phase in the status, with what the pipeline is waiting for or REASON_NONE. */
extern void worker_report_phase(Phase phase, Reason reason, const char *message, const char *hint);

/* Shows how far delivery is known to have got. */
extern void worker_report_known_lsn(XLogRecPtr lsn);

/* Show how far a snapshot has got, and what snapshots are waiting for or REASON_NONE. */
extern void worker_report_snapshot(SnapshotProgress progress);
extern void worker_report_snapshot_wait(Reason reason, const char *message, const char *hint);

/* For a decision that depends on the delivery mode, and is no step of a DeliveryMode. */
static inline bool
worker_is_exactly_once(void)
{
	return MyWorker.options->delivery == DELIVERY_EXACTLY_ONCE;
}

#endif

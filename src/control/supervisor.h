/*
 * supervisor.h
 *		Starts and stops the workers of the manager's database, and spaces out the restarts of any
 *		process.
 */
#ifndef OUTBOX_CDC_CONTROL_SUPERVISOR_H
#define OUTBOX_CDC_CONTROL_SUPERVISOR_H

#include "catalog/pipeline.h"
#include "common/clock.h"

/*
 * The restarts of one worker, or in the launcher of one manager. All zeros allows a start at once.
 */
typedef struct Backoff
{
	int delay_ms; /* 0 until the process has ended for the first time */
	Instant started_at;
	Instant not_before;
} Backoff;

extern void backoff_note_start(Backoff *backoff);
extern void backoff_note_end(Backoff *backoff);

/*
 * Notes a start that failed for want of a background worker slot, and asks the snapshot readers to
 * give up theirs. Returns whether this is the first failure, which is the one to log.
 */
extern bool backoff_note_no_free_worker(Backoff *backoff);

/* Returns the milliseconds until the next start is allowed. */
extern long backoff_remaining(const Backoff *backoff);

/*
 * Starts or stops the pipeline's worker as its goal requires, without waiting for either. Returns
 * in how many milliseconds it should be called again, if nothing happens before.
 */
extern long supervisor_step(const Pipeline *pipeline);

/* Whether the last step left the pipeline with no worker, running or starting. */
extern bool supervisor_is_stopped(const Pipeline *pipeline);

/*
 * Signals the pipeline's worker, and returns whether it has one in shared memory. Signal 0 only
 * asks. Any process in the pipeline's database can call this.
 */
extern bool supervisor_signal_worker(const char *pipeline_id, int signal_number);

/* Forgets the pipelines that are not in the list, once their workers have gone. */
extern void supervisor_forget_others(List *pipelines);

#endif

/*
 * supervisor.h
 *		Starts and stops the workers of the manager's database.
 */
#ifndef OUTBOX_CDC_CONTROL_SUPERVISOR_H
#define OUTBOX_CDC_CONTROL_SUPERVISOR_H

#include "catalog/pipeline.h"
#include "common/clock.h"

/*
 * Spaces out the restarts of a process that keeps ending.
 */

/* All zeros allows a start at once. */
typedef struct Backoff
{
	int delay_ms;
	Instant started_at;
	Instant not_before;
} Backoff;

extern void backoff_note_start(Backoff *backoff);

/* The process has ended, or could not be started. */
extern void backoff_note_end(Backoff *backoff);

/* Milliseconds until the next start is allowed. */
extern long backoff_remaining(const Backoff *backoff);

/* Brings the pipeline a step nearer its goal. Returns the milliseconds until the next step. */
extern long supervisor_tend(const Pipeline *pipeline);

/* Whether it had no worker, running or starting, when it was last tended. */
extern bool supervisor_is_stopped(const Pipeline *pipeline);

extern void supervisor_forget_others(List *pipelines);

#endif

/*
 * backoff.h
 *		Spaces out the restarts of a process that keeps ending.
 */
#ifndef OUTBOX_CDC_CONTROL_BACKOFF_H
#define OUTBOX_CDC_CONTROL_BACKOFF_H

#include "common/clock.h"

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

#endif

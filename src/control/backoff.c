/*
 * backoff.c
 *		Exponential backoff, with jitter so that pipelines that fail together do not retry together.
 */
#include "postgres.h"

#include "common/pg_prng.h"

#include "control/backoff.h"
#include "shmem/process.h"

#define FIRST_DELAY_MS 100
#define LONGEST_DELAY_MS 8000

/* A process that lasted this long was not failing at start. */
#define HEALTHY_RUN_MS 10000

void
backoff_note_start(Backoff *backoff)
{
	backoff->started_at = instant_now();
}

void
backoff_note_end(Backoff *backoff)
{
	int jitter;

	if (backoff->delay_ms == 0 || (milliseconds_since(backoff->started_at) >= HEALTHY_RUN_MS))
		backoff->delay_ms = FIRST_DELAY_MS;
	else
		backoff->delay_ms = Min(backoff->delay_ms * 2, LONGEST_DELAY_MS);
	jitter = (int) pg_prng_uint64_range(&pg_global_prng_state, 0, backoff->delay_ms / 4);
	backoff->not_before = milliseconds_from_now(backoff->delay_ms + jitter);
}

long
backoff_remaining(const Backoff *backoff)
{
	return milliseconds_until(backoff->not_before);
}

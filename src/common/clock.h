/*
 * clock.h
 *		Time for deadlines and intervals, which setting the system's clock does not disturb.
 */
#ifndef OUTBOX_CDC_COMMON_CLOCK_H
#define OUTBOX_CDC_COMMON_CLOCK_H

#include <time.h>

/* Microseconds since some moment that is the same for all processes. 0 is long past. */
typedef int64 Instant;

static inline Instant
instant_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64) now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline Instant
milliseconds_from_now(int64 milliseconds)
{
	return instant_now() + milliseconds * 1000;
}

/* Never negative. It is rounded up, so that 0 means that the deadline has come. */
static inline long
milliseconds_until(Instant deadline)
{
	int64 remaining = (deadline - instant_now() + 999) / 1000;

	return (long) Min(Max(remaining, 0), PG_INT32_MAX);
}

static inline int64
milliseconds_since(Instant then)
{
	return (instant_now() - then) / 1000;
}

#endif

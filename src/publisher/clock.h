/*
 * clock.h
 *		A monotonic clock for timeouts, and the time of day for records' timestamps.
 */
#ifndef PUBLISHER_CLOCK_H
#define PUBLISHER_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline int64_t
now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t) now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline int64_t
now_ms(void)
{
	return now_us() / 1000;
}

static inline int64_t
unix_time_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (int64_t) now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#endif

/*
 * wal_clock.h
 *		When the WAL passed each position, since the server started.
 */
#ifndef OUTBOX_CDC_SHMEM_WAL_CLOCK_H
#define OUTBOX_CDC_SHMEM_WAL_CLOCK_H

#include "access/xlogdefs.h"

#include "common/clock.h"

#define WAL_CLOCK_SAMPLES 512

typedef struct WalSample
{
	Instant time;
	XLogRecPtr lsn;
} WalSample;

typedef struct WalClock
{
	int count;
	WalSample samples[WAL_CLOCK_SAMPLES]; /* oldest first */
} WalClock;

/* The launcher calls this several times a second. */
extern void wal_clock_tick(void);

/* For how many microseconds there has been WAL beyond the position. */
extern int64 wal_clock_age(XLogRecPtr lsn);

/* Bytes per second over the last minute; 0 if not known. */
extern double wal_clock_rate(void);

#endif

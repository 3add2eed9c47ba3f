/*
 * wal_clock.c
 *		Samples of the WAL's end, from which lag in time and the WAL rate are read.
 *
 * That needs neither decoding nor a live worker. Old samples are thinned out rather than dropped,
 * so an answer is coarser the further back it reaches, and errs towards too young.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "common/wal.h"
#include "shmem/shared.h"
#include "shmem/wal_clock.h"

#define RATE_WINDOW (60 * USECS_PER_SEC)
#define SHORTEST_GAP (USECS_PER_SEC / 4)

/* Drops the sample whose neighbours are closest together for their age. */
static void
thin_out(WalClock *clock, Instant now)
{
	WalSample *samples = clock->samples;
	double least = -1;
	int dropped = 1;

	for (int i = 1; i < clock->count - 1; i++)
	{
		double coarseness = (double) (samples[i + 1].time - samples[i - 1].time) /
							(double) Max(now - samples[i].time, 1);

		if (least < 0 || coarseness < least)
		{
			least = coarseness;
			dropped = i;
		}
	}
	clock->count--;
	memmove(&samples[dropped], &samples[dropped + 1], (clock->count - dropped) * sizeof(WalSample));
}

void
wal_clock_tick(void)
{
	WalClock *clock = shared->wal_clock;
	WalSample sample = {instant_now(), wal_flushed_end()};

	/* Only this process writes, so it may read without the lock. */
	if (clock->count > 0)
	{
		const WalSample *last = &clock->samples[clock->count - 1];

		if (sample.lsn == last->lsn || llabs(sample.time - last->time) < SHORTEST_GAP)
			return;
	}
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (clock->count == WAL_CLOCK_SAMPLES)
		thin_out(clock, sample.time);
	clock->samples[clock->count++] = sample;
	LWLockRelease(shared->lock);
}

int64
wal_clock_age(XLogRecPtr lsn)
{
	const WalClock *clock = shared->wal_clock;
	Instant now = instant_now();
	Instant passed_at = now;

	LWLockAcquire(shared->lock, LW_SHARED);
	for (int i = clock->count - 1; i >= 0 && clock->samples[i].lsn > lsn; i--)
		passed_at = clock->samples[i].time;
	LWLockRelease(shared->lock);
	return Max(now - passed_at, 0);
}

double
wal_clock_rate(void)
{
	const WalClock *clock = shared->wal_clock;
	WalSample end = {instant_now(), wal_flushed_end()};
	WalSample start = end;

	LWLockAcquire(shared->lock, LW_SHARED);
	for (int i = clock->count - 1; i >= 0 && end.time - start.time < RATE_WINDOW; i--)
		start = clock->samples[i];
	LWLockRelease(shared->lock);

	/* The WAL stood still from an older sample until the window began. */
	start.time = Max(start.time, end.time - RATE_WINDOW);
	if (end.lsn <= start.lsn)
		return 0;
	return (double) (end.lsn - start.lsn) * USECS_PER_SEC /
		   (double) Max(end.time - start.time, USECS_PER_SEC);
}

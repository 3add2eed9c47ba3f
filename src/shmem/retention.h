/*
 * retention.h
 *		How much WAL a slot retains, how near that is to doing harm, and the errors that writes get
 *		when it is too much.
 */
#ifndef OUTBOX_CDC_SHMEM_RETENTION_H
#define OUTBOX_CDC_SHMEM_RETENTION_H

#include "shmem/disk.h"
#include "shmem/slot_state.h"

#define UNKNOWN_AMOUNT (-1)

typedef enum Health
{
	HEALTH_OK,
	HEALTH_WARNING,
	HEALTH_CRITICAL,
} Health;

/* Any of the amounts may be UNKNOWN_AMOUNT. Times are in microseconds. */
typedef struct Retention
{
	int64 retained_bytes;
	int64 spill_bytes;
	int64 lag_bytes;
	int64 lag_time;
	int64 headroom_bytes;
	const char *limited_by; /* the nearest limit */
	int64 time_to_limit;	/* were the slot to stand still from now on */
	int64 catalog_xmin_age;

	Health health;
	const char *complaint; /* NULL if the health is ok */
} Retention;

/* Measures a slot against these limits, max_slot_wal_keep_size and the disk. */
extern Retention retention_of(const SlotState *slot, const WalLimits *limits);

/* What to do about a pipeline that retains too much. */
extern char *retention_hint(const char *pipeline_name);

/* What to do about a pipeline that has no room for its spill files. */
extern char *retention_spill_hint(const char *pipeline_name, const char *slot_name);

extern const char *health_name(Health health);

/* Samples the end of the WAL. The launcher calls this several times a second. */
extern void wal_clock_tick(void);

/* For how many microseconds there has been WAL beyond the position. */
extern int64 wal_clock_age(XLogRecPtr lsn);

/* The bytes of WAL per second over the last minute, or 0 if that is not known. */
extern double wal_clock_rate(void);

/* The cheap test on the path of every write. The functions below matter only if it is true. */
static inline bool
write_refusal_is_possible(void)
{
	return unlikely(pg_atomic_read_u32(&shared->refusing_writes) != 0);
}

/*
 * These raise an error if this session may not write: because the disk is at the edge, or because a
 * pipeline of this database is over its limit with wal.limit.action = read_only. The first checks
 * both.
 */
extern void write_refusal_raise(void);
extern void write_refusal_raise_at_edge(void);
extern void write_refusal_raise_over_limit(void);

/* The two halves of write_refusal_raise_at_edge(), for a caller that needs another error level. */
extern bool write_refusal_applies_at_edge(void);
extern void write_refusal_report_edge(int level);

#endif

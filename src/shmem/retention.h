/*
 * retention.h
 *		How much WAL a slot retains, and how near that is to doing harm.
 */
#ifndef OUTBOX_CDC_SHMEM_RETENTION_H
#define OUTBOX_CDC_SHMEM_RETENTION_H

#include "common/wal_limits.h"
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

extern Retention retention_of(const SlotState *slot, const WalLimits *limits);

/* What to do about a pipeline that retains too much. */
extern char *retention_hint(const char *pipeline_name);

/* And about one that has no room for its spill files. */
extern char *retention_spill_hint(const char *pipeline_name, const char *slot_name);

/* As in "1 GB of WAL and 2 GB of spill files". */
extern char *retention_describe(int64 wal_bytes, int64 spill_bytes);

/* What decoding has spilled for the slot and not yet removed. */
extern int64 retention_spill_bytes(const SlotState *slot);

extern const char *health_name(Health health);
extern char *pretty_size(int64 bytes);

#endif

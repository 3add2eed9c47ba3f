/*
 * disk.h
 *		Whether what pipelines retain is about to fill the disk.
 */
#ifndef OUTBOX_CDC_SHMEM_DISK_H
#define OUTBOX_CDC_SHMEM_DISK_H

#include "port/atomics.h"

/* A file system. Amounts are in bytes. */
typedef struct Volume
{
	bool is_known;
	int64 free;
	int64 reserve; /* the room below which writes are refused */
	int64 room;	   /* what is free, and what can be used again without a checkpoint */
	int64 held;	   /* WAL and spill files that are there because of pipelines */
} Volume;

/* The two are equal if they are on one file system. */
typedef struct Disk
{
	Volume wal;
	Volume spill;
	bool is_one_volume;
} Disk;

/* In shared memory. It needs no lock, so that a signal handler can use it. */
typedef struct DiskState
{
	/* What the last survey found. */
	pg_atomic_uint64 surveyed_at; /* an Instant */
	pg_atomic_uint64 wal_end;
	pg_atomic_uint64 wal_files_end; /* files exist up to here, thanks to recycling */
	pg_atomic_uint64 released_bytes;
	pg_atomic_uint64 spill_bytes;

	pg_atomic_uint64 next_look; /* an Instant */
	pg_atomic_uint32 look_interval_ms;
	pg_atomic_uint64 next_checkpoint; /* an Instant */
	pg_atomic_uint64 refused_at;	  /* an Instant: when a write was last refused */
	pg_atomic_uint32 guard_is_off;	  /* for the whole server */
} DiskState;

/* Why a worker gave up spilling. All zeros if it has not. */
typedef struct SpillShortage
{
	int64 bytes;	   /* the room that would justify another try */
	int work_mem;	   /* the logical_decoding_work_mem that was too little */
	TransactionId xid; /* of the transaction that did not fit, if known */
} SpillShortage;

extern void disk_state_initialize(DiskState *state);

/* Free space and slots as they are now, and the rest as of the last survey. */
extern Disk disk_measure(void);

/* Whether that much is more than a pipeline retains when all is well. */
extern bool disk_amount_matters(int64 held);

/*
 * Measures everything, begins or ends the refusal of writes, and asks for a checkpoint if one would
 * help. The launcher does this regularly, and others stand in when it is overdue.
 */
extern void disk_survey(void);
extern void disk_survey_if_overdue(void);

/*
 * Begins the refusal of writes if it is due. Returns in how many milliseconds a writer should look
 * again. These three are safe in a signal handler.
 */
extern int disk_look(void);
extern bool disk_is_at_edge(void);
extern bool disk_reserve_is_half_gone(void);

/* At the edge, and outbox_cdc.disk_guard is not off for the whole server. */
extern bool disk_refuses_writes(void);

/* Names the slot that retains most, for a message. */
extern char *disk_describe_edge(void);

#endif

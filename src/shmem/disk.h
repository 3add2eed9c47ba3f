/*
 * disk.h
 *		Whether what pipelines retain is about to fill the disk.
 *
 * disk.c explains what it means for a file system to be "at the edge".
 */
#ifndef OUTBOX_CDC_SHMEM_DISK_H
#define OUTBOX_CDC_SHMEM_DISK_H

#include "shmem/shared.h"

/* A file system. Amounts are in bytes. */
typedef struct Volume
{
	bool is_known;
	dev_t device;
	int64 size;
	int64 free;
	int64 reserve; /* the room below which writes are refused */
	int64 room;	   /* what is free, and what can be used again without a checkpoint */
	int64 held;	   /* WAL, spill files and spools that are there because of pipelines */
} Volume;

/* The file systems of pg_wal and of the spill files. The two are equal if they are the same. */
typedef struct Disk
{
	Volume wal;
	Volume spill;
	bool is_one_volume;
} Disk;

/* The size, free space and reserve of the file system that a directory is on. */
extern Volume disk_read_volume(const char *directory);

/* Free space and slots as they are now, and the rest as of the last survey. */
extern Disk disk_measure(void);

/* Whether that much is more than a pipeline retains when all is well. */
extern bool disk_amount_matters(int64 held);

/*
 * Measures everything, begins or ends the refusal of writes, and asks for a checkpoint if one would
 * help. The launcher does this regularly. The second function lets any other process do it when the
 * launcher is late.
 */
extern void disk_survey(void);
extern void disk_survey_if_overdue(void);

/*
 * disk_check() measures only the free space, and begins the refusal of writes if that is due. It
 * returns the milliseconds after which a writer should check again. The allowance is the part of
 * the reserve that statements under way may use. All four functions are safe in a signal handler.
 */
extern int disk_check(void);
extern bool disk_is_at_edge(void);
extern bool disk_allowance_is_spent(void);
extern bool disk_reserve_is_half_gone(void);

/* Whether the disk is at the edge, and outbox_cdc.disk_guard is not off for the whole server. */
extern bool disk_refuses_writes(void);

/* Says how much is free and which slot retains most, for a message. */
extern char *disk_describe_edge(void);

/* As in "1 GB of WAL and 2 GB of spill files". */
extern char *disk_describe_usage(int64 wal_bytes, int64 spill_bytes);

/* As pg_size_pretty(). */
extern char *pretty_size(int64 bytes);

#endif

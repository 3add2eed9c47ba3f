/*
 * process.h
 *		What the extension's background workers have in common.
 */
#ifndef OUTBOX_CDC_SHMEM_PROCESS_H
#define OUTBOX_CDC_SHMEM_PROCESS_H

#include "postmaster/bgworker.h"

#include "common/clock.h"

/* A worker's description, short of its argument. "role" is launcher, manager, worker or reader. */
extern BackgroundWorker process_describe(const char *role, const char *subject);

/* Starts a worker that tells this process when it ends. NULL if no worker slot is free. */
extern BackgroundWorkerHandle *process_launch(BackgroundWorker *worker);

/* Returns false, and frees and clears the handle, once the worker has ended. */
extern bool process_is_alive(BackgroundWorkerHandle **handle);

/* A worker's first steps. An invalid database gives access to shared catalogs only. */
extern void process_set_up_signals(void);
extern void process_connect(Oid database);

/* Every wait is followed by this. */
extern void process_serve_interrupts(void);

/*
 * A decoding context sets this flag, and only the slot's release clears it. Others overlook a
 * flagged process: vacuum its snapshots, and readers its xid, whose rows they then mark as aborted.
 * Returns the former value.
 */
extern bool process_flag_as_decoding(bool is_decoding);

/* Runs a function in a transaction of its own, keeping CurrentMemoryContext. */
extern void process_run_transaction(void (*work)(void *), void *argument);

#define NO_FREE_WORKER_HINT "Raise max_worker_processes and restart the server."

#endif

/*
 * process.h
 *		What the extension's background workers have in common.
 */
#ifndef OUTBOX_CDC_SHMEM_PROCESS_H
#define OUTBOX_CDC_SHMEM_PROCESS_H

#include "postmaster/bgworker.h"

#include "common/clock.h"

/*
 * Describes a background worker, except for its argument. "role" is launcher, manager, worker or
 * reader, and chooses the entry point. "subject" ends its name, and may be NULL.
 */
extern BackgroundWorker process_describe(const char *role, const char *subject);

/* Starts a worker that tells this process when it ends. NULL if no worker slot is free. */
extern BackgroundWorkerHandle *process_launch(BackgroundWorker *worker);

/* Returns false, and frees and clears the handle, once the worker has ended. */
extern bool process_is_alive(BackgroundWorkerHandle **handle);

/* A worker's first steps. An invalid database gives access to shared catalogs only. */
extern void process_set_up_signals(void);
extern void process_connect(Oid database);

/* Handles signals and reloads the configuration. Call it after every wait. */
extern void process_serve_interrupts(void);

/*
 * Sets or clears PROC_IN_LOGICAL_DECODING, and returns its former value. Creating a decoding
 * context sets this flag, and PostgreSQL clears it only when the slot is released. A flagged
 * process must not run transactions: vacuum ignores its snapshots, and other sessions do not see
 * its xid as running, so they mark its rows as aborted.
 */
extern bool process_flag_as_decoding(bool is_decoding);

/* Runs a function in a transaction of its own, keeping CurrentMemoryContext. */
extern void process_run_transaction(void (*work)(void *), void *argument);

#define NO_FREE_WORKER_HINT "Raise max_worker_processes and restart the server."

#endif

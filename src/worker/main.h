/*
 * main.h
 *		The background worker that runs one pipeline.
 */
#ifndef OUTBOX_CDC_WORKER_MAIN_H
#define OUTBOX_CDC_WORKER_MAIN_H

#include "postmaster/bgworker.h"

#include "catalog/pipeline.h"

/* For a pipeline of this database. NULL if no worker slot is free. */
extern BackgroundWorkerHandle *worker_launch(const Pipeline *wanted);

extern PGDLLEXPORT void outbox_cdc_worker_main(Datum database);

#endif

/*
 * main.h
 *		The background worker that runs one pipeline.
 */
#ifndef OUTBOX_CDC_WORKER_MAIN_H
#define OUTBOX_CDC_WORKER_MAIN_H

#include "postmaster/bgworker.h"

#include "catalog/pipeline.h"

/* Starts a worker for a pipeline of this database. Returns NULL if no background worker is free. */
extern BackgroundWorkerHandle *worker_launch(const Pipeline *pipeline);

/* The entry point. The pipeline's id is in bgw_extra. */
extern PGDLLEXPORT void outbox_cdc_worker_main(Datum database);

#endif

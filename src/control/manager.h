/*
 * manager.h
 *		The background worker that looks after one database's pipelines.
 */
#ifndef OUTBOX_CDC_MANAGER_H
#define OUTBOX_CDC_MANAGER_H

#include "postmaster/bgworker.h"

/* NULL if no worker slot is free. */
extern BackgroundWorkerHandle *manager_launch(Oid database);

extern PGDLLEXPORT void outbox_cdc_manager_main(Datum database);

#endif

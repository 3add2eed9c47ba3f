/*
 * manager.h
 *		The background worker that looks after one database's pipelines.
 */
#ifndef OUTBOX_CDC_MANAGER_H
#define OUTBOX_CDC_MANAGER_H

#include "postmaster/bgworker.h"

/* Starts a manager for the database. Returns NULL if no background worker slot is free. */
extern BackgroundWorkerHandle *manager_launch(Oid database);

extern PGDLLEXPORT void outbox_cdc_manager_main(Datum database);

#endif

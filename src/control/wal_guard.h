/*
 * wal_guard.h
 *		The WAL guard's watch, which the launcher keeps.
 */
#ifndef OUTBOX_CDC_CONTROL_WAL_GUARD_H
#define OUTBOX_CDC_CONTROL_WAL_GUARD_H

#include "catalog/pipeline.h"

#define WAL_GUARD_INTERVAL_MS 500

extern void wal_guard_watch(void);

/*
 * The manager's part of the WAL guard.
 */

/* Returns true while it is taking the pipeline's slot away; no worker may start meanwhile. */
extern bool wal_guard_act(const Pipeline *pipeline);

#endif

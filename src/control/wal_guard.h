/*
 * wal_guard.h
 *		Keeps what pipelines retain from filling the disk.
 */
#ifndef OUTBOX_CDC_CONTROL_WAL_GUARD_H
#define OUTBOX_CDC_CONTROL_WAL_GUARD_H

#include "catalog/pipeline.h"

#define WAL_GUARD_INTERVAL_MS 500

/* For the launcher, at that interval. Measures the disk and every pipeline's slot. */
extern void wal_guard_watch(void);

/*
 * For the manager, in each pass. Acts on what the launcher has found for the pipeline. Returns true
 * while it is taking the pipeline's slot away, and no worker may start meanwhile.
 */
extern bool wal_guard_act(const Pipeline *pipeline);

#endif

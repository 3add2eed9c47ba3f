/*
 * cursor_seal.h
 *		Snapshot cursors as the offset carries them under delivery=exactly_once.
 */
#ifndef OUTBOX_CDC_WORKER_BACKFILL_CURSOR_SEAL_H
#define OUTBOX_CDC_WORKER_BACKFILL_CURSOR_SEAL_H

#include "catalog/pipeline.h"
#include "protocol/position.h"

/* In a transaction, before jobs are loaded. Stores the offset's cursors in the catalog. */
extern void cursors_restore(const Pipeline *pipeline, const SealedCursors *sealed);

/* Those of the rows that have been put, where the catalog is behind. Needs the above done. */
extern void cursors_seal(SealedCursors *sealed);

#endif

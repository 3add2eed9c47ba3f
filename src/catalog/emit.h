/*
 * emit.h
 *		What cdc_emit() needs from the catalog: its key, and a pipeline with a slot.
 */
#ifndef OUTBOX_CDC_CATALOG_EMIT_H
#define OUTBOX_CDC_CATALOG_EMIT_H

#include "catalog/pipeline.h"

/* The INTERNALLENGTH of type outbox_cdc.secret. */
#define EMIT_KEY_SIZE 32

/* The number of the column of outbox_cdc.emit_key that holds the key. */
#define EMIT_KEY_COLUMN 2

/* The secret that tells cdc_emit()'s logical messages from anyone else's. */
typedef struct EmitKey
{
	uint8 bytes[EMIT_KEY_SIZE];
} EmitKey;

/* NULL if the extension is not installed. */
extern EmitKey *emit_key_read(void);

/* Whether the application's cdc_emit() may depend on this pipeline. */
extern bool emit_relies_on(const Pipeline *pipeline);

/* Whether a lost slot is replaced for the sake of cdc_emit(), without an operator's request. */
extern bool emit_replaces_lost_slot(const Pipeline *pipeline);

/*
 * Whether a worker is to be started only to create the pipeline's slot. That is so even if the
 * pipeline is paused or has failed.
 */
extern bool emit_slot_is_wanted(const Pipeline *pipeline);

/* Whether standbys are to copy that slot. */
extern bool emit_slot_fails_over(const Pipeline *pipeline);

#endif

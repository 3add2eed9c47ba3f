/*
 * blocked_key.h
 *		Shows the key of the row that has stopped a pipeline, for cdc_blocked_key().
 */
#ifndef OUTBOX_CDC_MONITOR_BLOCKED_KEY_H
#define OUTBOX_CDC_MONITOR_BLOCKED_KEY_H

#include "catalog/pipeline.h"

/*
 * Returns an object of the key's columns that the caller may see, or NULL if there are none. Raises
 * an error if the caller may read nothing of the row's table.
 */
extern Jsonb *blocked_key(const Pipeline *pipeline);

#endif

/*
 * upgraded_keys.h
 *		Brings a pipeline that version 0.1 has made under today's rules for keys and children.
 */
#ifndef OUTBOX_CDC_PLUGIN_UPGRADED_KEYS_H
#define OUTBOX_CDC_PLUGIN_UPGRADED_KEYS_H

#include "catalog/capture.h"

/*
 * Turns table.include.children off if it would take a table out of a topic of its own. Returns
 * whether it has, and so the pipeline must be read again.
 */
extern bool upgraded_keys_keep_children_apart(const Pipeline *pipeline);

/* Makes the tables stale whose keys or rows in Kafka are not those that would be sent today. */
extern void upgraded_keys_store_drift(const Pipeline *pipeline, const Capture *capture);

#endif

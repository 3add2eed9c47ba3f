/*
 * outages.h
 *		The entries of the history that say when delivery stopped, why, and when it went on.
 */
#ifndef OUTBOX_CDC_CATALOG_OUTAGES_H
#define OUTBOX_CDC_CATALOG_OUTAGES_H

#include "catalog/pipeline.h"

/* The first writes nothing if an outage is open already, and the second if none is. */
extern void outage_begin(const Pipeline *pipeline, TimestampTz at, const Diagnostic *cause);
extern void outage_end(const Pipeline *pipeline, TimestampTz at);

/* When the outage began that has not ended, or 0. */
extern TimestampTz outage_open_since(const Pipeline *pipeline);

#endif

/*
 * cleanup.h
 *		Deletes the outbox rows that Kafka has, for outbox.retention.
 */
#ifndef OUTBOX_CDC_OUTBOX_CLEANUP_CLEANUP_H
#define OUTBOX_CDC_OUTBOX_CLEANUP_CLEANUP_H

#include "nodes/pg_list.h"

/* Takes one short step. Returns the milliseconds until the next. */
extern long outbox_cleanup_step(List *pipelines);

#endif

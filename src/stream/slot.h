/*
 * slot.h
 *		Creates and acquires a pipeline's replication slot.
 */
#ifndef OUTBOX_CDC_SLOT_H
#define OUTBOX_CDC_SLOT_H

#include "config/pipeline.h"

/* Raises an error unless the pipeline's slot is usable, or has yet to be created. */
extern void slot_verify(const Pipeline *pipeline);

/* Creates the slot if it has never existed, and records that. Call outside a transaction. */
extern void slot_create_if_new(Pipeline *pipeline);

extern void slot_acquire(const Pipeline *pipeline);

#endif

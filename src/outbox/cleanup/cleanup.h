/*
 * cleanup.h
 *		Deletes the outbox rows that Kafka has, for outbox.retention.
 */
#ifndef OUTBOX_CDC_OUTBOX_CLEANUP_CLEANUP_H
#define OUTBOX_CDC_OUTBOX_CLEANUP_CLEANUP_H

#include "nodes/pg_list.h"

/* Runs a function in a transaction of its own, logs any error, and returns whether it committed. */
typedef bool (*TransactionRunner)(void (*work)(void *), void *argument);

/*
 * Takes one short step in the manager, and returns the milliseconds until the next is due. While
 * "suspended_ms" is above zero it only follows changes to the pipelines, and deletes nothing.
 */
extern long outbox_cleanup_step(List *pipelines, TransactionRunner runner, long suspended_ms);

#endif

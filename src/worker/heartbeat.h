/*
 * heartbeat.h
 *		Debezium's heartbeat records, for consumers and monitors that expect them.
 */
#ifndef OUTBOX_CDC_WORKER_HEARTBEAT_H
#define OUTBOX_CDC_WORKER_HEARTBEAT_H

#include "options/options.h"

extern void heartbeat_start(const Options *options);

/* Between transactions. Sends one if it is due, and returns how long until the next call. */
extern long heartbeat_consider(void);

#endif

/*
 * config_watch.h
 *		Replaces the worker when its passwords or certificates have been.
 */
#ifndef OUTBOX_CDC_WORKER_CORE_CONFIG_WATCH_H
#define OUTBOX_CDC_WORKER_CORE_CONFIG_WATCH_H

#include "options/kafka_client.h"

/* Loads the client, and watches its files from then on. Raises an error if it is unusable. */
extern const KafkaClient *rotation_load_client(const Options *options);

/* Makes the worker outdated once the files have changed. Cheap enough to call at every wait. */
extern void rotation_consider(void);

#endif

/*
 * rejection_cache.h
 *		Remembers what Kafka has refused, so that each such record does not cost a new publisher.
 */
#ifndef OUTBOX_CDC_WORKER_ERRORS_REJECTION_CACHE_H
#define OUTBOX_CDC_WORKER_ERRORS_REJECTION_CACHE_H

#include "common/record.h"

extern void ruling_add(const Refusal *refusal, const char *message);

/* Why the record is not to be sent, or NULL. */
extern const char *ruling_against(const Record *record);

#endif

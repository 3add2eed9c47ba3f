/*
 * namesakes.h
 *		Keeps pipelines of one name in several databases out of each other's topics.
 *
 * All of these need a transaction, unless they say otherwise.
 */
#ifndef OUTBOX_CDC_ROUTE_NAMESAKES_H
#define OUTBOX_CDC_ROUTE_NAMESAKES_H

#include "catalog/pipeline.h"

/* For a worker, before it makes a slot or reaches Kafka. Raises an error unless it may go on. */
extern void namesakes_claim(const Pipeline *pipeline);

/*
 * For the manager, which upholds the claim of a pipeline that has a slot and no worker. The first
 * needs no transaction, and says whether the second is to be called.
 */
extern bool namesakes_claim_is_due(const Pipeline *pipeline);
extern void namesakes_uphold_claim(const Pipeline *pipeline);

/*
 * Call it after creating or changing a pipeline. If a namesake has its topics, one that has no slot
 * gets a warning. One that has a slot would stop and retain WAL, so its change is refused.
 */
extern void namesakes_check_change(const Pipeline *pipeline);

#endif

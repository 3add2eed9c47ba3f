/*
 * durability.h
 *		Whether a pipeline's topics can lose records that Kafka has acknowledged.
 */
#ifndef OUTBOX_CDC_MONITOR_DURABILITY_H
#define OUTBOX_CDC_MONITOR_DURABILITY_H

#include "monitor/failover.h"
#include "protocol/frames.h"

typedef struct ProbedTopic
{
	const char *name;
	TopicDurability facts;
} ProbedTopic;

/* Takes a list of ProbedTopic. Those that do not exist are passed over. */
extern Readiness durability_judge(List *topics);

#endif

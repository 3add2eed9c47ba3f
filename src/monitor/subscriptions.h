/*
 * subscriptions.h
 *		Finds the subscriptions that are to fill captured tables, and receive nothing.
 */
#ifndef OUTBOX_CDC_MONITOR_SUBSCRIPTIONS_H
#define OUTBOX_CDC_MONITOR_SUBSCRIPTIONS_H

#include "catalog/pipeline.h"
#include "monitor/health.h"

extern void subscriptions_add_problems(ProblemList *problems, const Pipeline *pipeline);

#endif

/*
 * wait.h
 *		Waits until a pipeline has delivered everything that has committed.
 */
#ifndef OUTBOX_CDC_MONITOR_WAIT_H
#define OUTBOX_CDC_MONITOR_WAIT_H

#include "catalog/pipeline.h"
#include "common/clock.h"

/*
 * Returns true once Kafka has every change up to the present end of the WAL, and every snapshot.
 * Returns false at the deadline, or as soon as that cannot happen without an operator.
 */
extern bool wait_for_delivery(const Pipeline *wanted, Instant deadline);

#endif

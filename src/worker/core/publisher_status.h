/*
 * publisher_status.h
 *		What a worker tells of its publisher, and of its own waits.
 */
#ifndef OUTBOX_CDC_WORKER_CORE_PUBLISHER_STATUS_H
#define OUTBOX_CDC_WORKER_CORE_PUBLISHER_STATUS_H

#include "common/reason.h"

/* From here on the status may say "streaming". */
extern void news_begin_streaming(void);
extern bool news_is_streaming(void);

/* Shows in the status what the worker is waiting for, other than Kafka; or REASON_NONE. */
extern void news_set_holdup(Reason reason, const char *message, const char *hint);

/* Returns whether records have been waiting for Kafka or the schema registry. */
extern bool news_report_waits(void);

/* Never raises an error. */
extern void news_report_figures(void);

/* Returns unless the publisher has failed or gone. */
extern void news_raise_any_failure(void);
extern void news_raise_publisher_loss(const char *how);

#endif

/*
 * blame.h
 *		Works out which record Kafka has refused, and why.
 */
#ifndef PUBLISHER_BLAME_H
#define PUBLISHER_BLAME_H

#include <librdkafka/rdkafka.h>

#include "protocol/record_layout.h"
#include "publisher/channel.h"

/* Tells the worker of a record that could not even be queued. */
extern void blame_unsent(const FramedRecord *record, rd_kafka_resp_err_t error);

/* Takes note of a failed report on a record of this frame. */
extern void blame_note_report(const Frame *frame, const rd_kafka_message_t *report);

/* If there has been such a report, tells the worker and exits. */
extern void blame_exit_if_refused(void);

#endif

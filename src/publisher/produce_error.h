/*
 * produce_error.h
 *		Works out which record Kafka has rejected and why, and tells the worker.
 */
#ifndef PUBLISHER_PRODUCE_ERROR_H
#define PUBLISHER_PRODUCE_ERROR_H

#include <librdkafka/rdkafka.h>

#include "publisher/channel.h"

extern Rejection produce_error_rejection_of(const FramedRecord *record, rd_kafka_resp_err_t error);
extern void produce_error_report_unsent(const FramedRecord *record, Rejection rejection,
										rd_kafka_resp_err_t error);
extern void produce_error_note_report(const Frame *frame, const rd_kafka_message_t *report);
extern void produce_error_note_overtaken(const rd_kafka_message_t *report);
extern void produce_error_note_refusal(rd_kafka_resp_err_t error);
extern void produce_error_exit_if_refused(void);
extern void produce_error_exit_if_reported(void);
extern void produce_error_exit_if_any(void (*abandon)(void));

#endif

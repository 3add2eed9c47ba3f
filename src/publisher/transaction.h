/*
 * transaction.h
 *		Kafka transactions, for delivery=exactly_once.
 */
#ifndef PUBLISHER_TRANSACTION_H
#define PUBLISHER_TRANSACTION_H

#include <librdkafka/rdkafka.h>

#include "publisher/channel.h"

/* Before the producer starts. With an empty id there are no transactions. */
extern void transaction_set_id(const char *id);
extern void transaction_configure(rd_kafka_conf_t *conf);
extern bool transactions_are_used(void);
extern uint32_t transaction_timeout_ms(void);

/* Fences every other producer with our id, and settles the transaction that it left open. */
extern void transaction_take_over(void);

/* Acts on FRAME_PROBE_TRANSACTIONS. What is wrong is reported as a failure. */
extern void transaction_inspect(void);

/* Precedes each record. */
extern void transaction_join(void);

/* The offset has been produced. Nothing more may be until the transaction has ended. */
extern void transaction_end(const StoredOffset *offset);
extern bool transaction_is_ending(void);

/* Waits a moment for the records of a transaction that is ending, or commits it. */
extern void transaction_go_on_ending(void);

/* For a publisher that will produce no more. Exits if the cause was that it has been fenced. */
extern void transaction_give_up(void);

/* The same, and exits in any case. */
extern _Noreturn void transaction_fail(const char *cause);

/* The same, if librdkafka has found that the open transaction can only be aborted. */
extern void transaction_exit_if_spoiled(void);

/* Takes each of librdkafka's log lines. */
extern void transaction_note_log(const char *facility, const char *text);

/* How much may be queued, if Kafka is to take it well within the timeout. */
extern size_t transaction_queue_limit(size_t limit);

#endif

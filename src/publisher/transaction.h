/*
 * transaction.h
 *		Kafka transactions, for delivery=exactly_once.
 */
#ifndef PUBLISHER_TRANSACTION_H
#define PUBLISHER_TRANSACTION_H

#include "publisher/state.h"

extern const DeliveryMode exactly_once;

extern void transaction_configure(rd_kafka_conf_t *conf);
extern uint32_t transaction_timeout_ms(void);
extern void transaction_fence(void);
extern void transaction_probe(void);
extern void transaction_continue_commit(void);

#endif

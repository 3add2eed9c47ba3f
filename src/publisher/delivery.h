/*
 * delivery.h
 *		Produces records and follows them until Kafka has them.
 */
#ifndef PUBLISHER_DELIVERY_H
#define PUBLISHER_DELIVERY_H

#include <librdkafka/rdkafka.h>

#include "protocol/record_layout.h"
#include "publisher/channel.h"

/* Takes over a frame of records or a barrier. */
extern void delivery_submit(Frame *frame);

/* Produces the records that waited for their turn, as far as it has come. */
extern void delivery_produce_deferred(void);

/*
 * Returns once Kafka has all that was submitted, or its transaction is aborted. Whatever follows is
 * thrown away.
 */
extern void delivery_halt(void);

/* One partition keeps a pipeline's offsets in order, however many the topic has. */
#define OFFSET_PARTITION 0

/* The worker is told when Kafka has it. */
extern void delivery_store_offset(rd_kafka_topic_t *topic, const char *key, const char *value,
								  const char *claim);

/* The size of the frames that are not yet wholly acknowledged. */
extern size_t delivery_queued_bytes(void);

extern uint64_t delivery_acknowledged_bytes(void);

extern bool delivery_awaits_reports(void);

/* Whether Kafka has acknowledged everything that was submitted. */
extern bool delivery_is_complete(void);

/* The first record for the topic in the frames that are not yet wholly acknowledged. */
extern bool delivery_find_record(const char *topic, FramedRecord *record);

/* Tells the worker that it has been committed, with an offset at this position. */
extern void delivery_report_commit(const WalPosition *position);

/* Tells the worker of the newest barrier that has nothing unacknowledged before it. */
extern void delivery_acknowledge(void);

extern void delivery_on_report(rd_kafka_t *client, const rd_kafka_message_t *report, void *opaque);

#endif

/*
 * link.h
 *		The worker's end of the socket to the publisher. Nothing here waits.
 */
#ifndef OUTBOX_CDC_LINK_H
#define OUTBOX_CDC_LINK_H

#include "datatype/timestamp.h"

#include "config/options.h"
#include "protocol/frames.h"
#include "route/record.h"

#define LINK_TEXT_SIZE 512

typedef enum KafkaHealth
{
	KAFKA_UNKNOWN,
	KAFKA_REACHABLE,
	KAFKA_UNREACHABLE,
} KafkaHealth;

/* What the publisher has said so far. Texts are ASCII. */
typedef struct PublisherState
{
	pgsocket socket; /* PGINVALID_SOCKET before link_open() */
	TimestampTz last_heard;
	XLogRecPtr delivered; /* every transaction that ends at or before this is in Kafka */
	KafkaHealth health;
	char health_detail[LINK_TEXT_SIZE];
	bool gone;
	FailureFrame failure; /* if its kind is not 0 */
	char failure_detail[LINK_TEXT_SIZE];
} PublisherState;

extern PublisherState publisher;

extern void link_open(const Options *options);

/* Returns false, with the failure in "publisher", for a record that no broker could take. */
extern bool link_put_record(const Record *record);

/* Says that every transaction that ends at or before the position has been put. */
extern void link_put_barrier(XLogRecPtr lsn);

extern int link_unsent_bytes(void);

/* Whether Kafka has every record that has been put. */
extern bool link_is_drained(void);

/* These move what the socket will take or give. They note trouble in "publisher". */
extern void link_send(void);
extern void link_receive(void);

#endif

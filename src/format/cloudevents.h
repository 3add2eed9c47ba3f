/*
 * cloudevents.h
 *		Makes a record a CloudEvent, under the Kafka protocol binding.
 */
#ifndef OUTBOX_CDC_FORMAT_CLOUDEVENTS_H
#define OUTBOX_CDC_FORMAT_CLOUDEVENTS_H

#include "route/envelope.h"

/* What is known of an event besides its record. */
typedef struct EventStamp
{
	const char *database; /* in UTF-8 */
	uint32 epoch;
	const SnapshotRead *snapshot; /* NULL for the stream, which has the rest */
	const char *event_id;
	TimestampTz commit_time;
} EventStamp;

typedef struct CloudEvents CloudEvents;

extern CloudEvents *cloudevents_create(Oid table, bool is_outbox, const Options *options);

/* The record comes to point into the empty buffer, and into CurrentMemoryContext. */
extern void cloudevents_convert(const CloudEvents *events, const EventStamp *stamp,
								StringInfo buffer, Record *record);

#endif

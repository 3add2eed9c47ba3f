/*
 * stored_record.h
 *		The form in which the publisher passes on a record that it has read back from Kafka.
 *
 * A record is a StoredPrefix, its key, its value and its headers, which are as in record_layout.h.
 */
#ifndef OUTBOX_CDC_PROTOCOL_STORED_RECORD_H
#define OUTBOX_CDC_PROTOCOL_STORED_RECORD_H

#include "protocol/record_layout.h"

typedef struct StoredPrefix
{
	int64_t offset;
	int64_t timestamp; /* in milliseconds since 1970 */
	uint32_t topic;	   /* its place in FRAME_READ_TOPICS, counting from 0 */
	int32_t partition;
	int32_t key_length;	  /* or FRAME_NULL */
	int32_t value_length; /* or FRAME_NULL */
	int32_t headers_length;
	int32_t unused; /* in place of padding */
} StoredPrefix;

/*
 * Reads one record off the front of "rest", without copying and without trusting any length.
 * Returns false if it is malformed.
 */
static inline bool
stored_record_read(Span *rest, uint32_t topic_count, StoredPrefix *prefix, Span *key, Span *value,
				   Span *headers)
{
	return span_take_struct(rest, prefix, sizeof(StoredPrefix)) && prefix->topic < topic_count &&
		   prefix->partition >= 0 && span_take(rest, prefix->key_length, key) &&
		   span_take(rest, prefix->value_length, value) &&
		   span_take(rest, prefix->headers_length, headers);
}

#endif

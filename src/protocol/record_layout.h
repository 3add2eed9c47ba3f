/*
 * record_layout.h
 *		The one serialised form of a record, and the function that reads it.
 *
 * A record is a RecordPrefix, its key, its value, and then each header: a RecordHeaderPrefix, the
 * name and the value. Numbers are in the machine's byte order and nothing is aligned. Records have
 * this form in FRAME_RECORDS and in the chunks of a snapshot reader. common/record_pack.h writes
 * it.
 *
 * Topics and schemas appear as handles, counting from 1. Whatever carries the records must declare
 * what the handles stand for.
 */
#ifndef OUTBOX_CDC_PROTOCOL_RECORD_LAYOUT_H
#define OUTBOX_CDC_PROTOCOL_RECORD_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "protocol/frames.h"

typedef struct RecordPrefix
{
	EventPosition event; /* a snapshot's row has no commit_lsn, as it is not part of the stream */
	int64_t timestamp;	 /* in milliseconds since 1970 */
	int32_t partition;
	uint32_t topic;
	int32_t key_length;	  /* or FRAME_NULL */
	int32_t value_length; /* or FRAME_NULL */
	uint32_t key_schema;  /* or NO_SCHEMA */
	uint32_t value_schema;
	uint16_t header_count;
	uint16_t op;	/* as in a Record; the publisher ignores it */
	uint32_t table; /* the publisher only names it when it reports the record */
} RecordPrefix;

typedef struct RecordHeaderPrefix
{
	int32_t name_length;
	int32_t value_length; /* or FRAME_NULL */
} RecordHeaderPrefix;

/* Some bytes of a buffer. Null if data is NULL. */
typedef struct Span
{
	const char *data;
	size_t length;
} Span;

/* A record that has been read. Its spans point into the buffer that it was read from. */
typedef struct FramedRecord
{
	Span framed; /* all of it */
	RecordPrefix prefix;
	Span key;
	Span value;
	Span header_names[FRAME_MAX_RECORD_HEADERS];
	Span header_values[FRAME_MAX_RECORD_HEADERS];
} FramedRecord;

/* Takes bytes, or a null, off the front of "rest". Returns false if there are too few. */
static inline bool
span_take(Span *rest, int32_t length, Span *taken)
{
	if (length == FRAME_NULL)
	{
		*taken = (Span){NULL, 0};
		return true;
	}
	if (length < 0 || (size_t) length > rest->length)
		return false;
	*taken = (Span){rest->data, length};
	rest->data += length;
	rest->length -= length;
	return true;
}

static inline bool
span_take_struct(Span *rest, void *destination, int32_t size)
{
	Span taken;

	if (!span_take(rest, size, &taken))
		return false;
	memcpy(destination, taken.data, size);
	return true;
}

static inline bool
span_take_header(Span *rest, Span *name, Span *value)
{
	RecordHeaderPrefix header;

	return span_take_struct(rest, &header, sizeof(header)) && header.name_length != FRAME_NULL &&
		   span_take(rest, header.name_length, name) && span_take(rest, header.value_length, value);
}

/*
 * Reads one record off the front of "rest", without copying and without trusting any length.
 * Returns false if it is malformed.
 */
static inline bool
record_read(Span *rest, FramedRecord *record)
{
	record->framed = *rest;
	if (!span_take_struct(rest, &record->prefix, sizeof(RecordPrefix)) ||
		!span_take(rest, record->prefix.key_length, &record->key) ||
		!span_take(rest, record->prefix.value_length, &record->value) ||
		record->prefix.header_count > FRAME_MAX_RECORD_HEADERS)
		return false;

	for (int i = 0; i < record->prefix.header_count; i++)
		if (!span_take_header(rest, &record->header_names[i], &record->header_values[i]))
			return false;
	record->framed.length -= rest->length;
	return true;
}

#endif

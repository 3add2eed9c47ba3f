/*
 * record_reader.h
 *		Takes apart the payload of FRAME_RECORDS, without copying.
 */
#ifndef PUBLISHER_RECORD_READER_H
#define PUBLISHER_RECORD_READER_H

#include <stdbool.h>
#include <stddef.h>

#include "protocol/frames.h"

/* Null if data is NULL. */
typedef struct Span
{
	const char *data;
	size_t length;
} Span;

typedef struct FramedRecord
{
	Span framed; /* all of it */
	RecordPrefix prefix;
	Span key;
	Span value;
	Span header_names[FRAME_MAX_RECORD_HEADERS];
	Span header_values[FRAME_MAX_RECORD_HEADERS];
} FramedRecord;

/* Reads one record off the front of "rest". Returns false if it is malformed. */
extern bool record_read(Span *rest, FramedRecord *record);

#endif

/*
 * record_reader.c
 *		Takes apart the payload of FRAME_RECORDS, trusting none of its lengths.
 */
#include <string.h>

#include "publisher/record_reader.h"

static bool
take_span(Span *rest, int32_t length, Span *taken)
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

static bool
take_struct(Span *rest, void *destination, int32_t size)
{
	Span taken;

	if (!take_span(rest, size, &taken))
		return false;
	memcpy(destination, taken.data, size);
	return true;
}

bool
record_read(Span *rest, FramedRecord *record)
{
	record->framed = *rest;
	if (!take_struct(rest, &record->prefix, sizeof(RecordPrefix)) ||
		!take_span(rest, record->prefix.key_length, &record->key) ||
		!take_span(rest, record->prefix.value_length, &record->value) ||
		record->prefix.header_count > FRAME_MAX_RECORD_HEADERS)
		return false;

	for (uint32_t i = 0; i < record->prefix.header_count; i++)
	{
		RecordHeaderPrefix header;

		if (!take_struct(rest, &header, sizeof(header)) || header.name_length == FRAME_NULL ||
			!take_span(rest, header.name_length, &record->header_names[i]) ||
			!take_span(rest, header.value_length, &record->header_values[i]))
			return false;
	}
	record->framed.length -= rest->length;
	return true;
}

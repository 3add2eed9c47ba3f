/*
 * frames.c
 *		The publisher's reading of frames and of the records in them.
 *
 * However the stream is cut, each frame must be the bytes that were sent, and a record's parts must
 * lie end to end within it. The first byte of the input says how to cut the rest.
 */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "fuzz.h"
#include "publisher/channel.h"
#include "protocol/record_layout.h"

/* A longer frame that is legal is only slow to allocate. */
#define LONGEST_TRIED 65536

static jmp_buf on_failure;
static FrameReader reader;
static Frame *frame;

extern ssize_t __wrap_sendmsg(int socket, const struct msghdr *message, int flags);

/* Only fail() sends anything here, and it would go on to exit. */
ssize_t
__wrap_sendmsg(int socket, const struct msghdr *message, int flags)
{
	longjmp(on_failure, 1);
}

static const char *
check_span(const char *at, Span span, int32_t length)
{
	assert(length == FRAME_NULL ? span.data == NULL && span.length == 0
								: span.data == at && span.length == (size_t) length);
	return at + span.length;
}

static void
check_records(Span rest)
{
	const char *at = rest.data;
	const char *end = at + rest.length;
	FramedRecord record;

	while (record_read(&rest, &record))
	{
		assert(record.prefix.header_count <= FRAME_MAX_RECORD_HEADERS);
		assert(memcmp(at, &record.prefix, sizeof(RecordPrefix)) == 0);
		at = check_span(at + sizeof(RecordPrefix), record.key, record.prefix.key_length);
		at = check_span(at, record.value, record.prefix.value_length);
		for (uint64_t i = 0; i < record.prefix.header_count; i++)
		{
			RecordHeaderPrefix header;

			memcpy(&header, at, sizeof(header));
			assert(header.name_length >= 0);
			at = check_span(at + sizeof(header), record.header_names[i], header.name_length);
			at = check_span(at, record.header_values[i], header.value_length);
		}
		assert(at == rest.data && at <= end && at + rest.length == end);
	}
}

/* Returns whether it was a whole frame. */
static bool
check_frame(const uint8_t *sent, size_t size, const FrameHeader *header)
{
	TopicFrame fixed;

	if (setjmp(on_failure) != 0)
	{
		assert(header->length > FRAME_MAX_LENGTH || header->length < sizeof(fixed));
		return header->length < sizeof(fixed);
	}
	while ((frame = frame_read(&reader)) == NULL && !socket_is_drained())
		;
	assert((frame != NULL) == (header->length <= size));
	if (frame == NULL)
		return false;

	assert(memcmp(&frame->header, header, sizeof(*header)) == 0);
	assert(memcmp(frame->payload, sent, header->length) == 0);
	check_records((Span){frame->payload, header->length});
	assert(strlen(frame_unpack(frame, &fixed, sizeof(fixed)).data) <=
		   header->length - sizeof(fixed));
	return true;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	bool whole = size > 0;
	FrameHeader header;

	if (whole)
		socket_feed(data + 1, size - 1, data[0] + 1);
	for (size_t at = 1; whole && size - at >= sizeof(header); at += header.length)
	{
		memcpy(&header, data + at, sizeof(header));
		at += sizeof(header);
		if (header.length > LONGEST_TRIED && header.length <= FRAME_MAX_LENGTH)
			break;
		whole = check_frame(data + at, size - at, &header);
		free(frame);
		frame = NULL;
	}
	free(reader.partial);
	reader = (FrameReader){0};
	return 0;
}

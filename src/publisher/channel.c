/*
 * channel.c
 *		Reads and writes frames.
 *
 * Writes may block, because the worker reads whenever it waits. Only the main thread comes here.
 */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "publisher/channel.h"

static void (*before_exit)(void) = NULL;

void
channel_on_exit(void (*last_act)(void))
{
	before_exit = last_act;
}

/*
 * rd_kafka_destroy() and exit handlers can hang, and nothing here is worth saving: the slot still
 * has it. A postmaster that runs as PID 1 takes any status above 1 for a crash.
 */
void
exit_now(void)
{
	if (before_exit != NULL)
		before_exit();
	_exit(1);
}

void *
must_allocate(void *allocated)
{
	if (allocated == NULL)
		fail(FAILURE_KAFKA, "the publisher is out of memory");
	return allocated;
}

/* Returns whether all of the destination is filled. */
static bool
receive_into(void *destination, size_t size, size_t *filled)
{
	while (*filled < size)
	{
		ssize_t count =
			recv(PUBLISHER_SOCKET, (char *) destination + *filled, size - *filled, MSG_DONTWAIT);

		if (count > 0)
			*filled += count;
		else if (count < 0 && errno == EAGAIN)
			return false;
		else if (count == 0 || errno != EINTR)
			exit_now();
	}
	return true;
}

Frame *
frame_read(FrameReader *reader)
{
	FrameHeader *header = &reader->header;
	Frame *whole;

	if (reader->partial == NULL)
	{
		if (!receive_into(header, sizeof(*header), &reader->filled))
			return NULL;
		if (header->length > FRAME_MAX_LENGTH)
			fail(FAILURE_PROTOCOL, "a frame of %u bytes is too long", header->length);
		reader->partial = must_allocate(malloc(sizeof(Frame) + header->length + 1));
		*reader->partial = (Frame){.header = *header};
		reader->partial->payload[header->length] = '\0';
		reader->filled = 0;
	}
	if (!receive_into(reader->partial->payload, header->length, &reader->filled))
		return NULL;
	whole = reader->partial;
	*reader = (FrameReader){0};
	return whole;
}

Frame *
channel_receive(void)
{
	static FrameReader reader;

	return frame_read(&reader);
}

const char *
frame_unpack(const Frame *frame, void *fixed, size_t size)
{
	if (frame->header.length < size)
		fail(FAILURE_PROTOCOL, "a frame of type %u is too short", frame->header.type);
	memcpy(fixed, frame->payload, size);
	return frame->payload + size;
}

void
channel_send(FrameType type, const void *fixed, size_t size, const char *tail)
{
	size_t tail_size = tail ? strlen(tail) : 0;
	FrameHeader header = {type, (uint32_t) (size + tail_size)};
	struct iovec parts[] = {
		{&header, sizeof(header)},
		{(void *) fixed, size},
		{(void *) tail, tail_size},
	};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = 3};

	/* No signal handler returns, so only a closed socket cuts a write short. */
	if (sendmsg(PUBLISHER_SOCKET, &message, 0) != (ssize_t) (sizeof(header) + header.length))
		exit_now();
}

void
fail(FailureKind kind, const char *format, ...)
{
	FailureFrame failure = {.kind = kind};
	char message[MESSAGE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	(void) vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	channel_send(FRAME_FAILURE, &failure, sizeof(failure), message);
	exit_now();
}

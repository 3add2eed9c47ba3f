/*
 * channel.h
 *		The publisher's end of the socket to the worker.
 */
#ifndef PUBLISHER_CHANNEL_H
#define PUBLISHER_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>

#include "protocol/frames.h"

#define MESSAGE_SIZE 512

typedef struct Frame
{
	struct Frame *next; /* these four belong to the queue that it is in */
	uint32_t unacknowledged;
	uint32_t records;
	EventPosition last_event;

	FrameHeader header;
	char payload[]; /* with a NUL after it */
} Frame;

/* How much of a frame has arrived. */
typedef struct FrameReader
{
	FrameHeader header;
	Frame *partial; /* once the header is whole */
	size_t filled;
} FrameReader;

/* The next whole frame, which the caller frees, or NULL if it has not arrived. Never waits. */
extern Frame *channel_receive(void);
extern Frame *frame_read(FrameReader *reader);

/* Copies out a frame's fixed part and returns its tail. */
extern const char *frame_unpack(const Frame *frame, void *fixed, size_t size);

/* The tail may be NULL. */
extern void channel_send(FrameType type, const void *fixed, size_t size, const char *tail);

/* Tell the worker why, and exit. */
extern _Noreturn void fail(FailureKind kind, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* The one function that is called first. It must not take long. */
extern void channel_on_exit(void (*last_act)(void));
extern _Noreturn void exit_now(void);
extern void *must_allocate(void *allocated);

#endif

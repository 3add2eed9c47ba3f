/*
 * channel.h
 *		The publisher's end of the socket to the worker, and its one way to exit.
 *
 * Only the main thread may call these functions, except where a comment says otherwise.
 */
#ifndef PUBLISHER_CHANNEL_H
#define PUBLISHER_CHANNEL_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "protocol/record_layout.h"

#define MESSAGE_SIZE 512
#define MAX_FRAME_PARTS 5

/* A frame that has arrived whole. It is one allocation, which its last user frees. */
typedef struct Frame
{
	struct Frame *next; /* in its FrameQueue */

	/* delivery.c keeps these for a frame of records. */
	uint32_t unacknowledged;
	uint32_t records;
	EventPosition last_event;

	FrameHeader header;
	char payload[]; /* followed by a NUL, so that a text in it always ends */
} Frame;

typedef struct FrameQueue
{
	Frame *oldest; /* NULL if the queue is empty */
	Frame *newest;
	size_t bytes; /* the memory that its frames take */
} FrameQueue;

/* How much of the next frame has arrived. */
typedef struct FrameReader
{
	FrameHeader header;
	Frame *partial; /* NULL until the header is whole */
	size_t filled;
} FrameReader;

/* Reading frames */
extern Frame *frame_read(FrameReader *reader);
extern Span frame_payload(const Frame *frame);
extern Span frame_unpack(const Frame *frame, void *fixed, size_t size);
extern const char *text_read(Span *rest);
extern void frame_queue_push(FrameQueue *queue, Frame *frame);
extern Frame *frame_queue_pop(FrameQueue *queue);

/* Sending frames */
extern void channel_send(FrameType type, const void *fixed, size_t size);
extern void channel_send_parts(FrameType type, const Span *parts, int count);
extern void channel_send_text(FrameType type, const void *fixed, size_t size, const char *format,
							  ...) __attribute__((format(printf, 4, 5)));

/* Sleeping, and being woken by other threads */
extern void channel_open(void);
extern bool channel_sleep(int timeout_ms, bool wake_for_frames);
extern int channel_wake_descriptor(void);
extern void channel_wake(void);
extern void channel_post_failure(FailureKind kind, const char *message);
extern void channel_post_overwritten(const StoredOffset *suspect);
extern void channel_post_login(bool lacks_token, const char *problem);
extern void channel_send_posted(void);

/* Exiting */
extern void channel_before_exit(void (*callback)(void));
extern _Noreturn void exit_now(void);
extern _Noreturn void fail(FailureKind kind, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
extern void *must_allocate(void *allocated);
extern pthread_t must_start_thread(void *(*function)(void *) );

#endif

/*
 * channel.c
 *		Reads frames from the worker, sends frames to it, and exits.
 *
 * Only the main thread touches the socket. Another thread that has something to say posts it here
 * and wakes the main one. Reads never block. Writes may, which is safe because the worker reads the
 * socket whenever it waits. No length in a frame is trusted.
 *
 * This file links alone, for the sake of its fuzz target.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "publisher/channel.h"

/* Without this flag, we notice that the worker has shut its end only after reading every frame. */
#ifndef POLLRDHUP
#define POLLRDHUP 0
#endif

static int wake_pipe[2];
static void (*before_exit)(void) = NULL;

/* What other threads have left for channel_send_posted(). */
static struct
{
	atomic_bool is_pending; /* read without the lock */
	pthread_mutex_t lock;
	FailureKind failure; /* or 0 */
	char message[MESSAGE_SIZE];
	bool has_overwritten;
	OverwrittenFrame overwritten;
	bool has_login;
	LoginFrame login;
	char login_problem[MESSAGE_SIZE];
} posted = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Returns whether the destination is full. Exits if the worker has gone. */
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

/* Returns the next frame, or NULL if not all of it has arrived. */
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

Span
frame_payload(const Frame *frame)
{
	return (Span){frame->payload, frame->header.length};
}

/* Copies out a frame's fixed part, and returns its tail. */
Span
frame_unpack(const Frame *frame, void *fixed, size_t size)
{
	if (frame->header.length < size)
		fail(FAILURE_PROTOCOL, "a frame of type %u is too short", frame->header.type);
	memcpy(fixed, frame->payload, size);
	return (Span){frame->payload + size, frame->header.length - size};
}

/*
 * Reads one NUL-terminated text off the front of "rest". The last text of a frame may lack its NUL,
 * since frame_read() puts one after the payload.
 */
const char *
text_read(Span *rest)
{
	const char *text = rest->data;
	size_t length;

	if (rest->length == 0)
		fail(FAILURE_PROTOCOL, "a frame lacks one of its texts");
	length = strnlen(text, rest->length - 1) + 1;
	*rest = (Span){text + length, rest->length - length};
	return text;
}

void
frame_queue_push(FrameQueue *queue, Frame *frame)
{
	frame->next = NULL;
	*(queue->oldest ? &queue->newest->next : &queue->oldest) = frame;
	queue->newest = frame;
	queue->bytes += sizeof(Frame) + frame->header.length;
}

/* Removes the oldest frame from a queue that is not empty. */
Frame *
frame_queue_pop(FrameQueue *queue)
{
	Frame *frame = queue->oldest;

	queue->oldest = frame->next;
	queue->bytes -= sizeof(Frame) + frame->header.length;
	return frame;
}

/* Sends a frame whose payload is these parts, of which there are at most MAX_FRAME_PARTS. */
void
channel_send_parts(FrameType type, const Span *parts, int count)
{
	FrameHeader header = {type, 0};
	struct iovec vector[1 + MAX_FRAME_PARTS] = {{&header, sizeof(header)}};
	struct msghdr message = {.msg_iov = vector, .msg_iovlen = 1 + count};

	for (int i = 0; i < count; i++)
	{
		vector[1 + i] = (struct iovec){(void *) parts[i].data, parts[i].length};
		header.length += (uint32_t) parts[i].length;
	}

	/* None of our signal handlers returns, so only a closed socket can cut a write short. */
	if (sendmsg(PUBLISHER_SOCKET, &message, 0) != (ssize_t) (sizeof(header) + header.length))
		exit_now();
}

static void
send_frame(FrameType type, const void *fixed, size_t size, const char *tail)
{
	const Span parts[] = {{fixed, size}, {tail, strlen(tail)}};

	channel_send_parts(type, parts, 2);
}

/* Sends a frame that has no tail. */
void
channel_send(FrameType type, const void *fixed, size_t size)
{
	send_frame(type, fixed, size, "");
}

/* Sends a frame whose tail is a message. A long message loses its end. */
void
channel_send_text(FrameType type, const void *fixed, size_t size, const char *format, ...)
{
	char message[MESSAGE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	(void) vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	send_frame(type, fixed, size, message);
}

/* Creates the pipe by which other threads wake the main one. */
void
channel_open(void)
{
	if (pipe(wake_pipe) != 0 || fcntl(wake_pipe[0], F_SETFL, O_NONBLOCK) != 0 ||
		fcntl(wake_pipe[1], F_SETFL, O_NONBLOCK) != 0)
		fail(FAILURE_KAFKA, "the publisher could not create a pipe");
}

/*
 * Sleeps until the timeout, a wake-up or, if the caller wishes, input from the worker. Returns
 * whether there was a wake-up. Exits if the worker has gone.
 *
 * Once there is a producer, use delivery_wait() instead, which also serves it.
 */
bool
channel_sleep(int timeout_ms, bool wake_for_frames)
{
	struct pollfd sources[] = {
		{.fd = PUBLISHER_SOCKET, .events = POLLRDHUP | (wake_for_frames ? POLLIN : 0)},
		{.fd = wake_pipe[0], .events = POLLIN},
	};
	char ignored[64];

	if (poll(sources, 2, timeout_ms) <= 0)
		return false;
	if (sources[0].revents & (POLLRDHUP | POLLHUP | POLLERR))
		exit_now();
	if (!(sources[1].revents & POLLIN))
		return false;

	/*
	 * librdkafka writes to the pipe only once until its queue has been served. The pipe must
	 * therefore be emptied before the queue is, or a wake-up could be lost.
	 */
	while (read(wake_pipe[0], ignored, sizeof(ignored)) == sizeof(ignored))
		;
	return true;
}

/* Returns the descriptor to which librdkafka may write, with the effect of channel_wake(). */
int
channel_wake_descriptor(void)
{
	return wake_pipe[1];
}

/* Ends the main thread's current or next sleep. Any thread may call this. */
void
channel_wake(void)
{
	/* The write fails if the pipe is full, but a full pipe wakes its reader just as well. */
	ssize_t written = write(wake_pipe[1], "!", 1);

	(void) written;
}

/* Has the main thread call fail(). The first failure wins. Any thread may call this. */
void
channel_post_failure(FailureKind kind, const char *message)
{
	pthread_mutex_lock(&posted.lock);
	if (posted.failure == 0)
	{
		posted.failure = kind;
		(void) snprintf(posted.message, sizeof(posted.message), "%s", message);
	}
	posted.is_pending = true;
	pthread_mutex_unlock(&posted.lock);
	channel_wake();
}

/*
 * Has the main thread send FRAME_OVERWRITTEN, with the offset if one is given. Several calls may
 * result in one frame, which has the last offset given. Any thread may call this.
 */
void
channel_post_overwritten(const StoredOffset *suspect)
{
	pthread_mutex_lock(&posted.lock);
	if (suspect != NULL)
		posted.overwritten = (OverwrittenFrame){true, *suspect};
	posted.is_pending = posted.has_overwritten = true;
	pthread_mutex_unlock(&posted.lock);
	channel_wake();
}

/* Has the main thread send FRAME_LOGIN, unless it would repeat the last. Any thread may call it. */
void
channel_post_login(bool lacks_token, const char *problem)
{
	pthread_mutex_lock(&posted.lock);
	if (lacks_token != posted.login.lacks_token || strcmp(problem, posted.login_problem) != 0)
	{
		posted.login.lacks_token = lacks_token;
		(void) snprintf(posted.login_problem, sizeof(posted.login_problem), "%s", problem);
		posted.is_pending = posted.has_login = true;
		channel_wake();
	}
	pthread_mutex_unlock(&posted.lock);
}

/* Sends what other threads have posted, and exits if that includes a failure. */
void
channel_send_posted(void)
{
	if (!posted.is_pending)
		return;
	pthread_mutex_lock(&posted.lock);
	if (posted.failure != 0)
		fail(posted.failure, "%s", posted.message);
	if (posted.has_overwritten)
		channel_send(FRAME_OVERWRITTEN, &posted.overwritten, sizeof(posted.overwritten));
	if (posted.has_login)
		send_frame(FRAME_LOGIN, &posted.login, sizeof(posted.login), posted.login_problem);
	posted.overwritten.is_suspect = false;
	posted.is_pending = posted.has_overwritten = posted.has_login = false;
	pthread_mutex_unlock(&posted.lock);
}

/* Names the one function that exit_now() calls. It must bound the time that it takes. */
void
channel_before_exit(void (*callback)(void))
{
	before_exit = callback;
}

/*
 * Ends the process. Every exit comes through here, except on a signal.
 *
 * We clean nothing up: rd_kafka_destroy() and exit handlers can hang, and the slot still has
 * whatever we have not delivered. The status is 1 because a postmaster that runs as PID 1 inherits
 * orphaned publishers, and would take any greater status for a crash.
 */
void
exit_now(void)
{
	if (before_exit != NULL)
		before_exit();
	_exit(1);
}

/* Tells the worker why we cannot go on, and exits. The message must contain no row data. */
void
fail(FailureKind kind, const char *format, ...)
{
	FailureFrame failure = {kind};
	char message[MESSAGE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	(void) vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	send_frame(FRAME_FAILURE, &failure, sizeof(failure), message);
	exit_now();
}

/* Returns its argument, and fails if that is NULL. */
void *
must_allocate(void *allocated)
{
	if (allocated == NULL)
		fail(FAILURE_KAFKA, "the publisher is out of memory");
	return allocated;
}

/* Runs the function, with a NULL argument, on a new thread. */
pthread_t
must_start_thread(void *(*function)(void *) )
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, NULL) != 0)
		fail(FAILURE_KAFKA, "the publisher could not start a thread");
	return thread;
}

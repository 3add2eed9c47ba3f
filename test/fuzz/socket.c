/*
 * socket.c
 *		Takes the place of recv(), so that a target decides where its input is cut.
 */
#include <errno.h>
#include <string.h>
#include <sys/types.h>

#include "fuzz.h"

static const uint8_t *next;
static size_t remaining;
static size_t largest_piece;
static bool pausing;

extern ssize_t __wrap_recv(int socket, void *buffer, size_t size, int flags);

void
socket_feed(const uint8_t *data, size_t size, size_t piece)
{
	next = data;
	remaining = size;
	largest_piece = piece;
	pausing = false;
}

bool
socket_is_drained(void)
{
	return remaining == 0;
}

ssize_t
__wrap_recv(int socket, void *buffer, size_t size, int flags)
{
	if (pausing || remaining == 0)
	{
		pausing = false;
		errno = EAGAIN;
		return -1;
	}
	size = size < remaining ? size : remaining;
	size = size < largest_piece ? size : largest_piece;
	memcpy(buffer, next, size);
	next += size;
	remaining -= size;
	pausing = size == largest_piece;
	return (ssize_t) size;
}

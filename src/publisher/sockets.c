/*
 * sockets.c
 *		Opens connections that end with a reset.
 *
 * After an ordinary close the kernel goes on retransmitting for minutes. Once a network partition
 * healed, a dead publisher's requests would then land behind its successor's: an old value as the
 * last of its key, or an old offset that the slot has since passed. A reset discards them.
 */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "publisher/sockets.h"

int
sockets_open(int domain, int type, int protocol, void *opaque)
{
	const struct linger reset = {.l_onoff = 1, .l_linger = 0};
	int descriptor = socket(domain, type | SOCK_CLOEXEC, protocol);

	if (descriptor >= 0 &&
		setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)) != 0)
	{
		int cause = errno;

		close(descriptor);
		errno = cause;
		return -1;
	}
	return descriptor;
}

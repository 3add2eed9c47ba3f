/*
 * sockets.h
 *		The producer's connections to the brokers.
 */
#ifndef PUBLISHER_SOCKETS_H
#define PUBLISHER_SOCKETS_H

/* librdkafka's socket callback. */
extern int sockets_open(int domain, int type, int protocol, void *opaque);

#endif

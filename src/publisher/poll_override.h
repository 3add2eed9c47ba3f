/*
 * poll_override.h
 *		Keeps librdkafka's threads from spinning while Kafka is slow.
 */
#ifndef PUBLISHER_POLL_OVERRIDE_H
#define PUBLISHER_POLL_OVERRIDE_H

extern void poll_override_exempt_this_thread(void);

#endif

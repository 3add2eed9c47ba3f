/*
 * spin_brake.h
 *		Keeps librdkafka's threads from spinning while they wait for a broker.
 */
#ifndef PUBLISHER_SPIN_BRAKE_H
#define PUBLISHER_SPIN_BRAKE_H

/* For the main thread, which has work to do between its polls. */
extern void spin_brake_exempt_this_thread(void);

#endif

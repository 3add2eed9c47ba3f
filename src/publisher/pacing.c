/*
 * pacing.c
 *		Keeps librdkafka's threads from spinning, and from sending half a batch.
 *
 * When a partition has a batch in flight and the next has waited out linger.ms, an idempotent
 * producer's broker thread finds that batch due, may not send it, and polls again with no timeout.
 * It does so until the reply comes, which takes a core from the database for as long as Kafka is
 * the slower side.
 *
 * And with linger.ms=0 a partition's first record wakes that thread, which sends it while the rest
 * of the frame is still being produced. That can double the requests. Any other linger.ms costs
 * each event a whole millisecond.
 *
 * librdkafka 2.0 to 2.16 have no setting or hook for either. So this program has a poll() of its
 * own, which the dynamic linker prefers to the C library's. It returns no later than poll() might
 * on a busy machine, so nothing but speed depends on it.
 */

/* With it, the header defines a poll() too. */
#undef _FORTIFY_SOURCE

#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

#include "publisher/pacing.h"

/* A thread that has other work may well look once or twice. */
#define FRUITLESS_POLLS_ALLOWED 3
#define BRAKE_MS 1

#define LONGEST_HOLD_NS 5000000L
#define NS_PER_SECOND 1000000000L

static _Thread_local bool is_exempt = false;

/* The main thread locks it for writing. Others only pass through. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static bool is_holding = false;

void
pacing_exempt_this_thread(void)
{
	is_exempt = true;
}

void
pacing_hold(void)
{
	if (!is_holding)
		is_holding = pthread_rwlock_wrlock(&gate) == 0;
}

void
pacing_release(void)
{
	if (is_holding)
		(void) pthread_rwlock_unlock(&gate);
	is_holding = false;
}

static void
pass_gate(void)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_nsec += LONGEST_HOLD_NS;
	deadline.tv_sec += deadline.tv_nsec / NS_PER_SECOND;
	deadline.tv_nsec %= NS_PER_SECOND;
	if (pthread_rwlock_timedrdlock(&gate, &deadline) == 0)
		(void) pthread_rwlock_unlock(&gate);
}

/* A broker thread polls its socket and then its wake-up pipe. The socket's work never waits. */
static bool
is_only_woken(const struct pollfd *sources, nfds_t count)
{
	return count == 2 && sources[0].revents == 0 && sources[1].revents != 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int
poll(struct pollfd *sources, nfds_t count, int timeout_ms)
{
	static _Thread_local int fruitless_polls = 0;
	bool must_brake = timeout_ms == 0 && fruitless_polls == FRUITLESS_POLLS_ALLOWED && !is_exempt;
	int wait_ms = must_brake ? BRAKE_MS : timeout_ms;
	struct timespec wait = {wait_ms / 1000, wait_ms % 1000 * 1000000L};
	int ready = ppoll(sources, count, wait_ms < 0 ? NULL : &wait, NULL);

	if (ready > 0 && !is_exempt && is_only_woken(sources, count))
		pass_gate();
	if (ready != 0 || timeout_ms != 0)
		fruitless_polls = 0;
	else if (fruitless_polls < FRUITLESS_POLLS_ALLOWED)
		fruitless_polls++;
	return ready;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* What a librdkafka that was built with _FORTIFY_SOURCE calls instead, as Debian's is. */
extern int __poll_chk(struct pollfd *sources, nfds_t count, int timeout_ms, size_t size);

int
__poll_chk(struct pollfd *sources, nfds_t count, int timeout_ms, size_t size)
{
	if (count > size / sizeof(*sources))
		abort();
	return poll(sources, count, timeout_ms);
}

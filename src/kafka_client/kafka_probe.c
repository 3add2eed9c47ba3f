/*
 * kafka_probe.c
 *		The backend asks through a publisher of its own, so the answers do not depend on a pipeline
 *		running.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/latch.h"

#include "kafka_client/kafka_probe.h"

static void
close_link(int code, Datum unused)
{
	link_close();
}

void
inquiry_run(const char *pipeline_name, const Options *options, const KafkaClient *client,
			const char *transactional_id, void (*ask)(void *), void *argument)
{
	PG_ENSURE_ERROR_CLEANUP(close_link, (Datum) 0);
	{
		link_open(pipeline_name, options, client, transactional_id);
		ask(argument);
	}
	PG_END_ENSURE_ERROR_CLEANUP(close_link, (Datum) 0);
	link_close();
}

bool
inquiry_await(bool (*is_answered)(void), int timeout_ms)
{
	Instant deadline = milliseconds_from_now(timeout_ms);

	for (;;)
	{
		link_send();
		link_receive();
		if (is_answered())
			return true;
		if (publisher.gone || publisher.failure.kind != 0 || milliseconds_until(deadline) == 0)
			return false;
		(void) WaitLatchOrSocket(
			MyLatch, WL_LATCH_SET | WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
			publisher.socket, milliseconds_until(deadline), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

const char *
inquiry_why_no_answer(void)
{
	if (publisher.failure.kind != 0)
		return publisher.failure_detail;
	return publisher.health == KAFKA_UNREACHABLE ? publisher.health_detail : "no answer";
}

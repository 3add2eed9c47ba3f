/*
 * kafka_probe.c
 *		Lets an ordinary backend put questions to Kafka.
 *
 * The backend asks through a publisher of its own, so that the answers do not depend on whether the
 * pipeline is running.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/latch.h"

#include "kafka_client/kafka_probe.h"
#include "options/options.h"
#include "shmem/dry_run.h"

static void
close_publisher(int code, Datum unused)
{
	publisher_close();
}

void
kafka_probe_run(const char *pipeline_name, const char *pipeline_id, const Options *options,
				const KafkaConfig *config, void (*ask)(void *), void *argument)
{
	/* With the pipeline's own transactional id, a probe could fence the pipeline's producer. */
	const char *transactional_id =
		pipeline_id ? options_transactional_id(options, psprintf("%s.check", pipeline_id)) : NULL;

	dry_run_prevent("ask Kafka");
	PG_ENSURE_ERROR_CLEANUP(close_publisher, (Datum) 0);
	{
		(void) publisher_open(pipeline_name, options, config, transactional_id);
		ask(argument);
	}
	PG_END_ENSURE_ERROR_CLEANUP(close_publisher, (Datum) 0);
	publisher_close();
}

bool
kafka_probe_await(int timeout_ms)
{
	Instant deadline = milliseconds_from_now(timeout_ms);

	for (;;)
	{
		publisher_send();
		publisher_receive();
		if (publisher_has_answered())
			return true;
		if (publisher->gone || publisher->failure.kind != 0 || milliseconds_until(deadline) == 0)
			return false;
		(void) WaitLatchOrSocket(
			MyLatch, WL_LATCH_SET | WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
			publisher_socket(), milliseconds_until(deadline), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

const char *
kafka_probe_failure(void)
{
	if (publisher->failure.kind != 0)
		return publisher->failure_detail;
	return publisher->health == KAFKA_UNREACHABLE ? publisher->health_detail : "no answer";
}

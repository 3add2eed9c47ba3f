/*
 * config_watch.c
 *		Watches the files that the publisher was configured from.
 *
 * librdkafka reads certificates once, so new ones need a new publisher. The worker leaves as it
 * does after cdc_alter(), with its position stored, and its successor reads the files again.
 */
#include "postgres.h"

#include "common/clock.h"
#include "worker/core/config_watch.h"
#include "worker/core/my_pipeline.h"

#define LOOK_INTERVAL_MS 500

static const KafkaClient *client = NULL;

const KafkaClient *
rotation_load_client(const Options *options)
{
	client = kafka_client_require(options);
	return client;
}

void
rotation_consider(void)
{
	static Instant next_look = 0;
	static uint64 last_stamp = 0;
	uint64 stamp;

	if (client->files == NIL || milliseconds_until(next_look) > 0 || self_is_outdated())
		return;
	next_look = milliseconds_from_now(LOOK_INTERVAL_MS);
	stamp = kafka_files_stamp(client->files);

	/* Two looks must agree, because a certificate and its key are not replaced in one step. */
	if (stamp != client->files_stamp && stamp == last_stamp)
	{
		ereport(LOG,
				errmsg("pipeline \"%s\" is reconnecting, because its credentials have changed",
					   NameStr(self->name)),
				errhidecontext(true));
		self_retire();
	}
	last_stamp = stamp;
}

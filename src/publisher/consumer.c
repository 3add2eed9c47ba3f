/*
 * consumer.c
 *		A consumer that reaches the brokers as the producer does, and belongs to no group.
 */
#include <pthread.h>

#include "publisher/channel.h"
#include "publisher/consumer.h"
#include "publisher/properties.h"

static rd_kafka_t *
create(rd_kafka_conf_t *conf, const char *isolation)
{
	char problem[MESSAGE_SIZE];
	rd_kafka_t *consumer;

	properties_set(conf, "isolation.level", isolation);
	properties_set(conf, "enable.auto.commit", "false");
	properties_set(conf, "queued.max.messages.kbytes", "1024");

	/* The producer reports whatever is wrong with the brokers. */
	rd_kafka_conf_set_log_cb(conf, NULL);
	consumer = rd_kafka_new(RD_KAFKA_CONSUMER, conf, problem, sizeof(problem));
	if (consumer == NULL)
		properties_fail(problem);
	return consumer;
}

rd_kafka_t *
consumer_create(const char *isolation)
{
	rd_kafka_conf_t *conf = properties_of_user();

	properties_set(conf, "enable.partition.eof", "true");
	properties_set(conf, "auto.offset.reset", "error");
	properties_set(conf, "fetch.wait.max.ms", "5");
	return create(conf, isolation);
}

/* In a list of threads, the follower's would otherwise pass for a producer's. */
static rd_kafka_resp_err_t
name_thread(rd_kafka_t *client, rd_kafka_thread_type_t type, const char *name, void *opaque)
{
	(void) pthread_setname_np(pthread_self(), "rdk:follower");
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t
name_threads(rd_kafka_t *client, const rd_kafka_conf_t *conf, void *opaque, char *problem,
			 size_t problem_size)
{
	return rd_kafka_interceptor_add_on_thread_start(client, "names", name_thread, NULL);
}

rd_kafka_t *
consumer_create_follower(void)
{
	rd_kafka_conf_t *conf = properties_of_user();

	(void) rd_kafka_conf_interceptor_add_on_new(conf, "names", name_threads, NULL);

	/* A broker answers a fetch as soon as it has a record, so a long wait delays nothing. */
	properties_set(conf, "fetch.wait.max.ms", "2000");
	properties_set(conf, "socket.timeout.ms", "10000");

	/* After an outage it must be back before a roll call has ended. */
	properties_set(conf, "reconnect.backoff.ms", "100");
	properties_set(conf, "reconnect.backoff.max.ms", "1000");

	/* The topic may have been deleted and created again. */
	properties_set(conf, "auto.offset.reset", "earliest");
	return create(conf, "read_uncommitted");
}

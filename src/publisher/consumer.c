/*
 * consumer.c
 *		A consumer that reaches the brokers as the producer does, and belongs to no group.
 */
#include "publisher/channel.h"
#include "publisher/consumer.h"
#include "publisher/producer.h"

rd_kafka_t *
consumer_create(const char *isolation)
{
	rd_kafka_conf_t *conf = producer_copy_users_properties();
	char problem[MESSAGE_SIZE];
	rd_kafka_t *consumer;

	producer_set_property(conf, "isolation.level", isolation);
	producer_set_property(conf, "enable.partition.eof", "true");
	producer_set_property(conf, "enable.auto.commit", "false");
	producer_set_property(conf, "auto.offset.reset", "error");
	producer_set_property(conf, "fetch.wait.max.ms", "5");
	producer_set_property(conf, "queued.max.messages.kbytes", "1024");

	/* The producer reports whatever is wrong with the brokers. */
	rd_kafka_conf_set_log_cb(conf, NULL);
	consumer = rd_kafka_new(RD_KAFKA_CONSUMER, conf, problem, sizeof(problem));
	if (consumer == NULL)
		producer_fail_to_create(problem);
	return consumer;
}

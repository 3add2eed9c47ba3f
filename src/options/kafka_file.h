/*
 * kafka_file.h
 *		The files of a Kafka client. Private to this directory.
 */
#ifndef OUTBOX_CDC_OPTIONS_KAFKA_FILE_H
#define OUTBOX_CDC_OPTIONS_KAFKA_FILE_H

#include "options/kafka_client.h"

/* Both add the file to the client's, and note there what is wrong with it. */
extern List *kafka_file_read_properties(KafkaClient *client, const char *path);
extern void kafka_file_inspect_tls(KafkaClient *client, const Setting *location);

#endif

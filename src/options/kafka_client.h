/*
 * kafka_client.h
 *		What a publisher is configured with: the kafka.* options, and kafka.config.file.
 */
#ifndef OUTBOX_CDC_OPTIONS_KAFKA_CLIENT_H
#define OUTBOX_CDC_OPTIONS_KAFKA_CLIENT_H

#include "options/options.h"

/* Its texts name files, lines and known properties, and never quote a value. */
typedef struct KafkaFlaw
{
	const char *message;
	const char *hint;
} KafkaFlaw;

typedef struct KafkaClient
{
	List *properties;	 /* of Setting, each name once. They hold secrets */
	List *files;		 /* the paths of the properties file, certificates and keys */
	uint64 files_stamp;	 /* from before they were read */
	List *warnings;		 /* of KafkaFlaw */
	KafkaFlaw *obstacle; /* NULL if the properties can be used */
} KafkaClient;

/* Reads the files as they are now. Nothing that is wrong with them raises an error. */
extern KafkaClient *kafka_client_load(const Options *options);

/* The same, but it reports the warnings and raises the obstacle. */
extern KafkaClient *kafka_client_require(const Options *options);

/* Differs once one of the files has been written, replaced or removed. */
extern uint64 kafka_files_stamp(List *files);

/* For kafka_file.c. The first obstacle stands. */
extern void kafka_client_refuse(KafkaClient *client, const char *message, const char *hint);
extern void kafka_client_warn(KafkaClient *client, const char *message, const char *hint);

#endif

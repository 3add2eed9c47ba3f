/*
 * kafka_config.h
 *		What a publisher is configured with: the kafka.* options, merged with kafka.config.file.
 */
#ifndef OUTBOX_CDC_OPTIONS_KAFKA_CONFIG_H
#define OUTBOX_CDC_OPTIONS_KAFKA_CONFIG_H

#include "options/option_table.h"

/* Where a property of a Kafka client may be set, if anywhere. */
typedef enum KafkaPropertyUse
{
	KAFKA_PROPERTY_ALLOWED,	  /* as the option kafka.<property> */
	KAFKA_PROPERTY_SECRET,	  /* only in kafka.config.file */
	KAFKA_PROPERTY_JAVA_ONLY, /* librdkafka has no such property */
	KAFKA_PROPERTY_REFUSED,
} KafkaPropertyUse;

typedef struct KafkaProperty
{
	KafkaPropertyUse use;

	/* The option that takes its value: its own, a Java setting's equivalent, or NULL. */
	const OptionDefinition *option;

	/* The rest are NULL if it is allowed. */
	const char *known_as; /* its name or family; NULL for an unknown one, which may be a password */
	const char *objection; /* follows its name in a message */
	const char *advice;	   /* sentences on what to do instead */
} KafkaProperty;

/* Takes the name without "kafka.", and raises no error. */
extern KafkaProperty kafka_property_classify(const char *name);

/*
 * Something that is wrong with the configuration. Its texts name files, lines and known properties,
 * and never quote a value, which could be a secret.
 */
typedef struct KafkaConfigIssue
{
	const char *message;
	const char *hint;
} KafkaConfigIssue;

typedef struct KafkaConfig
{
	List *properties;		 /* of Setting, each name once. They hold secrets */
	List *files;			 /* the paths of the properties file, certificates and keys */
	uint64 files_stamp;		 /* from before they were read */
	List *warnings;			 /* of KafkaConfigIssue */
	KafkaConfigIssue *error; /* NULL if the properties can be used */
} KafkaConfig;

/* Reads the files as they are now. Nothing that is wrong with them raises an error. */
extern KafkaConfig *kafka_config_load(const Options *options);

/* The same, but it reports the warnings and raises the error. */
extern KafkaConfig *kafka_config_require(const Options *options);

/* A hash that changes when one of the files is written, replaced or removed. */
extern uint64 kafka_config_files_stamp(List *files);

#endif

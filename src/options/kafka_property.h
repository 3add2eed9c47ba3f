/*
 * kafka_property.h
 *		Where a property of a Kafka client may be set, if anywhere.
 */
#ifndef OUTBOX_CDC_OPTIONS_KAFKA_PROPERTY_H
#define OUTBOX_CDC_OPTIONS_KAFKA_PROPERTY_H

#include "options/options.h"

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
	const char *verdict;  /* follows its name in a message */
	const char *advice;	  /* sentences on what to do instead */
} KafkaProperty;

/* Takes the name without "kafka.", and raises no error. */
extern KafkaProperty kafka_property_classify(const char *name);

#endif

/*
 * registry_client.h
 *		One request to a schema registry.
 */
#ifndef PUBLISHER_REGISTRY_CLIENT_H
#define PUBLISHER_REGISTRY_CLIENT_H

#include "publisher/channel.h"

typedef enum RegistryVerdict
{
	SCHEMA_REGISTERED,
	SCHEMA_REJECTED,
	SCHEMA_UNANSWERED, /* says nothing about the schema, so ask again */
} RegistryVerdict;

typedef struct RegistryAnswer
{
	RegistryVerdict verdict;
	uint32_t id;
	char cause[MESSAGE_SIZE]; /* never has the password */
} RegistryAnswer;

/* Takes FRAME_REGISTRY, and keeps none of it. */
extern void registry_client_configure(const Frame *frame);

/* On the main thread, before the first request. */
extern void registry_client_start(void);

/* Blocks, so it is for one other thread at a time. After no answer it turns to the next URL. */
extern void registry_client_register(const char *subject, const char *schema,
									 RegistryAnswer *answer);

#endif

/*
 * registry_http.h
 *		Makes single HTTP requests to the schema registry, with the configured credentials.
 */
#ifndef PUBLISHER_REGISTRY_HTTP_H
#define PUBLISHER_REGISTRY_HTTP_H

#include <cjson/cJSON.h>

#include "publisher/channel.h"

#define HTTP_NO_REPLY 0

typedef struct RegistryReply
{
	long status;
	cJSON *body;				/* NULL unless it is JSON; the caller deletes it */
	int64_t retry_after_ms;		/* 0 if the reply asks for no pause */
	char trouble[MESSAGE_SIZE]; /* why there is no reply; never contains a secret */
} RegistryReply;

/* These two are for the main thread. The settings are by RegistrySetting, and must last. */
extern void registry_http_configure(const char *const *settings);
extern void registry_http_start(void);

/* The rest is for one thread at a time, and never exits. A request without a body is a GET. */
extern void registry_http_request(const char *path, const char *body, RegistryReply *reply);
extern void registry_http_use_next_url(void);
extern int registry_http_url_count(void);

/* Returns the text as part of a path, for curl_free(); or NULL if memory is short. */
extern char *registry_http_escape(const char *text);

#endif

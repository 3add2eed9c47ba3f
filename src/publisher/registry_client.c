/*
 * registry_client.c
 *		Registers a schema through the HTTP API of Confluent's Schema Registry.
 *
 * Requests run off the main thread, so they neither use the channel nor exit: all trouble is in the
 * answer. They go to the configured address and nowhere else: no proxy, and no redirection.
 */
#include <cjson/cJSON.h>
#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "publisher/registry_client.h"

#define CONNECT_TIMEOUT_MS 5000L
#define ANSWER_TIMEOUT_MS 30000L
#define PASSWORD_SIZE 4096

/* A refusal may quote a whole schema. */
#define LONGEST_REPLY ((size_t) 16 * 1024 * 1024)

#define HTTP_OK 200
#define HTTP_UNAUTHORIZED 401
#define HTTP_FORBIDDEN 403
#define HTTP_CONFLICT 409
#define HTTP_UNPROCESSABLE 422

typedef struct Reply
{
	char *text;
	size_t length;
} Reply;

static const char *settings[REGISTRY_SETTING_COUNT]; /* empty if unset */
static const char *current_url;						 /* in the list of them */
static CURL *client;
static struct curl_slist *request_headers;
static char transfer_error[CURL_ERROR_SIZE];

void
registry_client_configure(const Frame *frame)
{
	const char *next = frame->payload;

	for (int i = 0; i < REGISTRY_SETTING_COUNT; i++, next += strlen(next) + 1)
	{
		if (next >= frame->payload + frame->header.length)
			fail(FAILURE_PROTOCOL, "a setting of the schema registry is missing");
		settings[i] = must_allocate(strdup(next));
	}
	current_url = settings[REGISTRY_URLS];
}

static size_t
on_data(char *data, size_t size, size_t count, void *destination)
{
	Reply *reply = destination;
	size_t length = size * count;
	char *longer = reply->length + length <= LONGEST_REPLY
					   ? realloc(reply->text, reply->length + length + 1)
					   : NULL;

	if (longer == NULL)
		return 0;
	memcpy(longer + reply->length, data, length);
	reply->text = longer;
	reply->length += length;
	reply->text[reply->length] = '\0';
	return length;
}

static void
require_accepted(CURLcode code)
{
	if (code != CURLE_OK)
		fail(FAILURE_CONFIGURATION, "libcurl refuses the schema.registry.* options: %s",
			 curl_easy_strerror(code));
}

void
registry_client_start(void)
{
	static const char *const headers[] = {
		"Content-Type: application/vnd.schemaregistry.v1+json",
		"Accept: application/vnd.schemaregistry.v1+json, application/json",
		"Expect:",
	};

	if (client != NULL)
		return;
	if (current_url == NULL)
		fail(FAILURE_PROTOCOL, "a schema has come before its registry");
	require_accepted(curl_global_init(CURL_GLOBAL_DEFAULT));
	client = must_allocate(curl_easy_init());
	for (size_t i = 0; i < sizeof(headers) / sizeof(headers[0]); i++)
		request_headers = must_allocate(curl_slist_append(request_headers, headers[i]));

	require_accepted(curl_easy_setopt(client, CURLOPT_HTTPHEADER, request_headers));
	require_accepted(curl_easy_setopt(client, CURLOPT_USERAGENT, "outbox_cdc"));
	require_accepted(curl_easy_setopt(client, CURLOPT_NOSIGNAL, 1L));
	require_accepted(curl_easy_setopt(client, CURLOPT_PROXY, ""));
	require_accepted(curl_easy_setopt(client, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS));
	require_accepted(curl_easy_setopt(client, CURLOPT_TIMEOUT_MS, ANSWER_TIMEOUT_MS));
	require_accepted(curl_easy_setopt(client, CURLOPT_ERRORBUFFER, transfer_error));
	require_accepted(curl_easy_setopt(client, CURLOPT_WRITEFUNCTION, on_data));
	if (settings[REGISTRY_USER][0] != '\0')
		require_accepted(curl_easy_setopt(client, CURLOPT_USERNAME, settings[REGISTRY_USER]));
	if (settings[REGISTRY_CA_FILE][0] != '\0')
	{
		require_accepted(curl_easy_setopt(client, CURLOPT_CAINFO, settings[REGISTRY_CA_FILE]));

		/* Not every TLS library has a directory of certificates to stop trusting. */
		(void) curl_easy_setopt(client, CURLOPT_CAPATH, NULL);
	}
}

static void __attribute__((format(printf, 2, 3)))
explain(RegistryAnswer *answer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void) vsnprintf(answer->cause, sizeof(answer->cause), format, arguments);
	va_end(arguments);
}

/* Read for each request, so that a new password needs no restart. It is the file's first line. */
static bool
load_password(RegistryAnswer *answer)
{
	char password[PASSWORD_SIZE];
	int file = open(settings[REGISTRY_PASSWORD_FILE], O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t length = file < 0 ? -1 : read(file, password, sizeof(password) - 1);
	bool loaded = false;

	/* The path is left out, in case it is the password. */
	if (length < 0)
		explain(answer, "could not read schema.registry.password.file: %s", strerror(errno));
	else
	{
		password[length] = '\0';
		password[strcspn(password, "\r\n")] = '\0';
		if (password[0] == '\0' || strlen(password) == sizeof(password) - 1)
			explain(answer, "the first line of schema.registry.password.file is empty or too long");
		else
			loaded = curl_easy_setopt(client, CURLOPT_PASSWORD, password) == CURLE_OK;
	}
	if (file >= 0)
		close(file);
	return loaded;
}

/* These two return NULL if memory runs out. */
static char *
request_url(const char *subject)
{
	char *escaped = curl_easy_escape(client, subject, 0);
	int length = (int) strcspn(current_url, ", \t");
	char *url;

	while (length > 0 && current_url[length - 1] == '/')
		length--;
	if (escaped == NULL ||
		asprintf(&url, "%.*s/subjects/%s/versions", length, current_url, escaped) < 0)
		url = NULL;
	curl_free(escaped);
	return url;
}

static char *
request_body(const char *schema)
{
	cJSON *object = cJSON_CreateObject();
	char *body =
		cJSON_AddStringToObject(object, "schema", schema) ? cJSON_PrintUnformatted(object) : NULL;

	cJSON_Delete(object);
	return body;
}

/* Only the registry's own word counts against a schema: a proxy's page is not that. */
static void
judge_reply(long status, const cJSON *reply, RegistryAnswer *answer)
{
	const cJSON *id = cJSON_GetObjectItemCaseSensitive(reply, "id");
	const char *message = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(reply, "message"));

	if (status == HTTP_OK && cJSON_IsNumber(id) && id->valuedouble >= 0 &&
		id->valuedouble == (double) id->valueint)
	{
		answer->verdict = SCHEMA_REGISTERED;
		answer->id = (uint32_t) id->valueint;
	}
	else if (status == HTTP_OK)
		explain(answer, "its reply has no schema id");
	else if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN)
		explain(answer, "HTTP %ld: access is denied", status); /* its words may quote ours */
	else if (message == NULL)
		explain(answer, "HTTP %ld", status);
	else
	{
		if (status == HTTP_CONFLICT || status == HTTP_UNPROCESSABLE)
			answer->verdict = SCHEMA_REJECTED;
		explain(answer, "HTTP %ld: %s", status, message);
	}
}

static void
post(const char *url, const char *body, RegistryAnswer *answer)
{
	Reply reply = {NULL, 0};
	long status = 0;
	CURLcode code;

	transfer_error[0] = '\0';
	if (curl_easy_setopt(client, CURLOPT_URL, url) != CURLE_OK ||
		curl_easy_setopt(client, CURLOPT_POSTFIELDS, body) != CURLE_OK ||
		curl_easy_setopt(client, CURLOPT_WRITEDATA, &reply) != CURLE_OK)
		return;
	code = curl_easy_perform(client);
	if (code == CURLE_OK)
		code = curl_easy_getinfo(client, CURLINFO_RESPONSE_CODE, &status);
	if (code == CURLE_OK)
	{
		cJSON *parsed = reply.text ? cJSON_Parse(reply.text) : NULL;

		judge_reply(status, parsed, answer);
		cJSON_Delete(parsed);
	}
	else
		explain(answer, "%s", transfer_error[0] ? transfer_error : curl_easy_strerror(code));
	free(reply.text);
}

static void
turn_to_next_url(void)
{
	const char *comma = strchr(current_url, ',');

	current_url = comma ? comma + 1 : settings[REGISTRY_URLS];
}

void
registry_client_register(const char *subject, const char *schema, RegistryAnswer *answer)
{
	char *url;
	char *body = request_body(schema);

	current_url += strspn(current_url, " \t");
	url = request_url(subject);
	*answer = (RegistryAnswer){SCHEMA_UNANSWERED, .cause = "the publisher is out of memory"};
	if (url != NULL && body != NULL &&
		(settings[REGISTRY_PASSWORD_FILE][0] == '\0' || load_password(answer)))
		post(url, body, answer);
	if (answer->verdict == SCHEMA_UNANSWERED)
		turn_to_next_url();
	free(url);
	cJSON_free(body);
}

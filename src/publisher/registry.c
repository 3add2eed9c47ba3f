/*
 * registry.c
 *		Gets the ids of the worker's Avro schemas from the schema registry, and looks schemas up.
 *
 * A schema is registered before any later record is produced, however long that takes. We use the
 * HTTP API of Confluent's Schema Registry. Requests go to the configured addresses and nowhere
 * else: there is no proxy, and redirections are not followed.
 *
 * A request can block, even on resolving a host's name. So it runs on a thread of its own, while
 * the main thread goes on delivering earlier records. That thread must neither use the channel nor
 * exit, and puts all trouble into its answer.
 */
#include <cjson/cJSON.h>
#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "publisher/clock.h"
#include "publisher/delivery.h"
#include "publisher/registry.h"

#define CONNECT_TIMEOUT_MS 5000L
#define ANSWER_TIMEOUT_MS 30000L
#define RETRY_MS 1000
#define SLOW_MS 5000
#define PASSWORD_SIZE 4096

/* A rejection may quote a whole schema. */
#define LONGEST_REPLY ((size_t) 16 * 1024 * 1024)

#define HTTP_OK 200
#define HTTP_UNAUTHORIZED 401
#define HTTP_FORBIDDEN 403
#define HTTP_NOT_FOUND 404
#define HTTP_CONFLICT 409
#define HTTP_UNPROCESSABLE 422

/* The registry's own codes, by which its 404 differs from that of a wrong address. */
#define SUBJECT_NOT_FOUND 40401
#define SCHEMA_NOT_FOUND 40403

typedef enum Question
{
	ASK_TO_REGISTER,
	ASK_FOR_ID,
	ASK_FOR_SCHEMA,
	ASK_FOR_TYPES,
} Question;

typedef struct Reply
{
	char *text;
	size_t length;
} Reply;

typedef enum RegistryOutcome
{
	REGISTRY_OK,
	REGISTRY_REJECTED,
	REGISTRY_ABSENT, /* only for a look-up */
	REGISTRY_RETRY,	 /* there was no reply that says anything about the schema */
} RegistryOutcome;

typedef struct RegistryAnswer
{
	RegistryOutcome outcome;
	uint32_t id;
	char *schema;			  /* only for ASK_FOR_SCHEMA; the asker frees it */
	char cause[MESSAGE_SIZE]; /* never contains the password */
} RegistryAnswer;

static const RegistryAnswer out_of_memory = {REGISTRY_RETRY,
											 .cause = "the publisher is out of memory"};

/* This belongs to the request's thread while there is one. */
static struct
{
	const char *settings[REGISTRY_SETTING_COUNT]; /* each is empty if it is unset */
	const char *current_url;					  /* points into the list of URLs */
	CURL *client;
	char error[CURL_ERROR_SIZE];
} http;

/* The one schema that is being registered. */
static struct
{
	Frame *frame; /* NULL if there is none */
	const char *subject;
	const char *schema;
	bool reported_waiting;

	/* The thread owns "answer" from its start until it sets "is_answered". */
	bool has_thread;
	pthread_t thread;
	int64_t asked_at;
	atomic_bool is_answered;
	RegistryAnswer answer;
} pending;

/* Acts on FRAME_REGISTRY. */
void
registry_configure(const Frame *frame)
{
	Span rest = frame_payload(frame);

	for (int i = 0; i < REGISTRY_SETTING_COUNT; i++)
		http.settings[i] = must_allocate(strdup(text_read(&rest)));
	http.current_url = http.settings[REGISTRY_URLS];
}

/* Appends to a Reply. Returning less than was given makes libcurl give up. */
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

/* Sets libcurl up, on the main thread, unless that has been done. */
static void
start_client(void)
{
	static const char *const headers[] = {
		"Content-Type: application/vnd.schemaregistry.v1+json",
		"Accept: application/vnd.schemaregistry.v1+json, application/json",
		"Expect:",
	};
	struct curl_slist *request_headers = NULL;

	if (http.client != NULL)
		return;
	if (http.current_url == NULL)
		fail(FAILURE_PROTOCOL, "a schema has come before its registry");
	require_accepted(curl_global_init(CURL_GLOBAL_DEFAULT));
	http.client = must_allocate(curl_easy_init());
	for (size_t i = 0; i < sizeof(headers) / sizeof(headers[0]); i++)
		request_headers = must_allocate(curl_slist_append(request_headers, headers[i]));

	require_accepted(curl_easy_setopt(http.client, CURLOPT_HTTPHEADER, request_headers));
	require_accepted(curl_easy_setopt(http.client, CURLOPT_USERAGENT, "outbox_cdc"));
	require_accepted(curl_easy_setopt(http.client, CURLOPT_NOSIGNAL, 1L));
	require_accepted(curl_easy_setopt(http.client, CURLOPT_PROXY, ""));
	require_accepted(curl_easy_setopt(http.client, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS));
	require_accepted(curl_easy_setopt(http.client, CURLOPT_TIMEOUT_MS, ANSWER_TIMEOUT_MS));
	require_accepted(curl_easy_setopt(http.client, CURLOPT_ERRORBUFFER, http.error));
	require_accepted(curl_easy_setopt(http.client, CURLOPT_WRITEFUNCTION, on_data));
	if (http.settings[REGISTRY_USER][0] != '\0')
		require_accepted(
			curl_easy_setopt(http.client, CURLOPT_USERNAME, http.settings[REGISTRY_USER]));
	if (http.settings[REGISTRY_CA_FILE][0] != '\0')
	{
		require_accepted(
			curl_easy_setopt(http.client, CURLOPT_CAINFO, http.settings[REGISTRY_CA_FILE]));

		/* This may fail, since not every TLS library has a directory of certificates to drop. */
		(void) curl_easy_setopt(http.client, CURLOPT_CAPATH, NULL);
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

/*
 * Gives libcurl the password, which is the first line of its file. We read it for each request, so
 * that a new password needs no restart.
 */
static bool
load_password(RegistryAnswer *answer)
{
	char password[PASSWORD_SIZE];
	int file = open(http.settings[REGISTRY_PASSWORD_FILE], O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t length = file < 0 ? -1 : read(file, password, sizeof(password) - 1);
	bool loaded = false;

	/* The message leaves the path out, in case the user has put the password itself there. */
	if (length < 0)
		explain(answer, "could not read schema.registry.password.file: %s", strerror(errno));
	else
	{
		password[length] = '\0';
		password[strcspn(password, "\r\n")] = '\0';
		if (password[0] == '\0' || strlen(password) == sizeof(password) - 1)
			explain(answer, "the first line of schema.registry.password.file is empty or too long");
		else
			loaded = curl_easy_setopt(http.client, CURLOPT_PASSWORD, password) == CURLE_OK;
	}
	if (file >= 0)
		close(file);
	return loaded;
}

/*
 * Turns a reply into an answer. A schema counts as rejected only if the reply has the registry's
 * own JSON message, since a proxy's error page may have any status. The message of a denial is not
 * passed on, because it may quote our credentials.
 */
static void
read_reply(long status, const cJSON *reply, Question question, RegistryAnswer *answer)
{
	const cJSON *id = cJSON_GetObjectItemCaseSensitive(reply, "id");
	const char *message = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(reply, "message"));
	bool has_id = cJSON_IsNumber(id) && id->valueint >= 0 && id->valuedouble == id->valueint;
	const char *schema = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(reply, "schema"));
	const cJSON *code = cJSON_GetObjectItemCaseSensitive(reply, "error_code");
	bool is_look_up = question == ASK_FOR_ID || question == ASK_FOR_SCHEMA;

	if (status == HTTP_OK && question == ASK_FOR_SCHEMA && schema != NULL)
	{
		if ((answer->schema = strdup(schema)) != NULL)
			answer->outcome = REGISTRY_OK;
	}
	else if (status == HTTP_OK && question != ASK_FOR_SCHEMA &&
			 (question == ASK_FOR_TYPES ? cJSON_IsArray(reply) : has_id))
	{
		answer->outcome = REGISTRY_OK;
		answer->id = has_id ? (uint32_t) id->valueint : 0;
	}
	else if (status == HTTP_NOT_FOUND && is_look_up && cJSON_IsNumber(code) &&
			 (code->valueint == SUBJECT_NOT_FOUND || code->valueint == SCHEMA_NOT_FOUND))
		answer->outcome = REGISTRY_ABSENT;
	else if (status == HTTP_OK)
		explain(answer, "the reply is not that of a schema registry");
	else if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN)
		explain(answer, "HTTP %ld: access is denied", status);
	else if (message == NULL)
		explain(answer, "HTTP %ld", status);
	else
	{
		if (status == HTTP_CONFLICT || status == HTTP_UNPROCESSABLE)
			answer->outcome = REGISTRY_REJECTED;
		explain(answer, "HTTP %ld: %s", status, message);
	}
}

/* Makes one request: a POST, or a GET if there is no body. */
static void
transfer(Question question, const char *url, const char *body, RegistryAnswer *answer)
{
	Reply reply = {NULL, 0};
	long status = 0;
	CURLcode code = body ? curl_easy_setopt(http.client, CURLOPT_POSTFIELDS, body)
						 : curl_easy_setopt(http.client, CURLOPT_HTTPGET, 1L);

	http.error[0] = '\0';
	if (code == CURLE_OK)
		code = curl_easy_setopt(http.client, CURLOPT_URL, url);
	if (code == CURLE_OK)
		code = curl_easy_setopt(http.client, CURLOPT_WRITEDATA, &reply);
	if (code == CURLE_OK)
		code = curl_easy_perform(http.client);
	if (code == CURLE_OK)
		code = curl_easy_getinfo(http.client, CURLINFO_RESPONSE_CODE, &status);
	if (code == CURLE_OK)
	{
		cJSON *parsed = reply.text ? cJSON_Parse(reply.text) : NULL;

		read_reply(status, parsed, question, answer);
		cJSON_Delete(parsed);
	}
	else
		explain(answer, "%s", http.error[0] ? http.error : curl_easy_strerror(code));
	free(reply.text);
}

/* Makes a request at the current URL. If that settles nothing, the next URL becomes current. */
static void
request(Question question, const char *path, const char *body, RegistryAnswer *answer)
{
	const char *base = http.current_url + strspn(http.current_url, " \t\r\n");
	int length = (int) strcspn(base, ", \t\r\n");
	const char *comma = strchr(base, ',');
	char *url;

	*answer = out_of_memory;
	while (length > 0 && base[length - 1] == '/')
		length--;
	if (asprintf(&url, "%.*s%s", length, base, path) < 0)
		return;
	if (http.settings[REGISTRY_PASSWORD_FILE][0] == '\0' || load_password(answer))
		transfer(question, url, body, answer);
	if (answer->outcome == REGISTRY_RETRY)
		http.current_url = comma ? comma + 1 : http.settings[REGISTRY_URLS];
	free(url);
}

/* Makes a request at each URL in turn, until one settles the question. */
static void
request_anywhere(Question question, const char *path, const char *body, RegistryAnswer *answer)
{
	const char *first_url = http.current_url;

	do
		request(question, path, body, answer);
	while (answer->outcome == REGISTRY_RETRY && http.current_url != first_url);
}

/*
 * Registers a schema under a subject, or asks for the id that it has there. A subject that has been
 * soft-deleted counts, as records keep its ids.
 */
static void
post_schema(Question question, const char *subject, const char *schema, RegistryAnswer *answer)
{
	bool registers = question == ASK_TO_REGISTER;
	cJSON *object = cJSON_CreateObject();
	char *body =
		cJSON_AddStringToObject(object, "schema", schema) ? cJSON_PrintUnformatted(object) : NULL;
	char *escaped = curl_easy_escape(http.client, subject, 0);
	char *path;

	*answer = out_of_memory;
	if (body != NULL && escaped != NULL &&
		asprintf(&path, "/subjects/%s%s", escaped, registers ? "/versions" : "?deleted=true") >= 0)
	{
		if (registers)
			request(question, path, body, answer);
		else
			request_anywhere(question, path, body, answer);
		free(path);
	}
	curl_free(escaped);
	cJSON_free(body);
	cJSON_Delete(object);
}

/* The request's thread. */
static void *
register_pending(void *unused)
{
	post_schema(ASK_TO_REGISTER, pending.subject, pending.schema, &pending.answer);
	pending.is_answered = true;
	channel_wake();
	return NULL;
}

static void
start_request(void)
{
	pending.is_answered = false;
	pending.asked_at = now_ms();
	pending.thread = must_start_thread(register_pending);
	pending.has_thread = true;
}

/* Acts on FRAME_SCHEMA, and takes ownership of the frame. registry_continue() does the rest. */
void
registry_declare(Frame *frame)
{
	Span rest = frame_payload(frame);

	Assert(pending.frame == NULL);
	if (publisher.stage == STAGE_HALTED)
	{
		free(frame);
		return;
	}
	pending.frame = frame;
	pending.subject = text_read(&rest);
	pending.schema = text_read(&rest);
	start_client();
	start_request();
}

/* Tells the worker why records are held up. The cause comes last, since it may be cut short. */
static void
report_waiting(const char *cause)
{
	RegistryWaitFrame wait = {.waiting = true};

	channel_send_text(FRAME_REGISTRY_WAIT, &wait, sizeof(wait),
					  "the schema registry has not taken the schema of subject \"%s\": %s",
					  pending.subject, cause);
	pending.reported_waiting = true;
}

/* Acts on the answer of a request that has ended. */
static void
finish_request(void)
{
	RegistryWaitFrame over = {.waiting = false};
	FailureFrame failure = {FAILURE_SCHEMA};

	pthread_join(pending.thread, NULL);
	pending.has_thread = false;
	if (pending.answer.outcome == REGISTRY_RETRY)
	{
		report_waiting(pending.answer.cause);
		return;
	}
	if (pending.reported_waiting)
		channel_send(FRAME_REGISTRY_WAIT, &over, sizeof(over));
	pending.reported_waiting = false;

	if (pending.answer.outcome == REGISTRY_REJECTED)
	{
		Rejection rejection = {.schema = publisher.schema_count + 1};

		/* Earlier records are delivered first, so that a resumed pipeline does not repeat them. */
		delivery_halt(RD_KAFKA_RESP_ERR_NO_ERROR);
		channel_send(FRAME_REJECTION, &rejection, sizeof(rejection));
		channel_send_text(FRAME_FAILURE, &failure, sizeof(failure),
						  "the schema registry rejects the schema of subject \"%s\": %s",
						  pending.subject, pending.answer.cause);
	}
	else
	{
		publisher.schema_ids = must_allocate(
			realloc(publisher.schema_ids, (publisher.schema_count + 1) * sizeof(uint32_t)));
		publisher.schema_ids[publisher.schema_count++] = pending.answer.id;
	}
	free(pending.frame);
	pending.frame = NULL;
}

/*
 * Takes the next step in registering a schema, if one is due. Returns whether a schema is still
 * pending, in which case no later record may be produced.
 */
bool
registry_continue(void)
{
	if (pending.frame == NULL)
		return false;
	if (!pending.has_thread)
	{
		if (now_ms() - pending.asked_at >= RETRY_MS)
			start_request();
	}
	else if (pending.is_answered)
		finish_request();
	else if (!pending.reported_waiting && now_ms() - pending.asked_at >= SLOW_MS)
		report_waiting("it does not answer");
	return pending.frame != NULL;
}

/*
 * Acts on FRAME_PROBE_REGISTRY: asks for something that changes nothing, at each URL in turn until
 * one answers. This blocks the main thread, so it is not for a publisher that has records.
 */
void
registry_probe(void)
{
	RegistryAnswer answer;
	ProbeResultFrame result;

	AssertStage(STAGE_CONFIGURED);
	start_client();
	request_anywhere(ASK_FOR_TYPES, "/schemas/types", NULL, &answer);
	result.usable = answer.outcome == REGISTRY_OK;
	channel_send_text(FRAME_PROBE_RESULT, &result, sizeof(result), "%s",
					  result.usable ? "it answers" : answer.cause);
}

static void
send_found(RegistryAnswer *answer)
{
	SchemaFoundFrame found = {SCHEMA_UNANSWERED, (int32_t) answer->id};
	const char *tail = answer->cause;

	if (answer->outcome == REGISTRY_OK || answer->outcome == REGISTRY_ABSENT)
	{
		found.search = answer->outcome == REGISTRY_OK ? SCHEMA_FOUND : SCHEMA_ABSENT;
		tail = answer->schema ? answer->schema : "";
	}
	channel_send_parts(FRAME_SCHEMA_FOUND,
					   (Span[]){{(const char *) &found, sizeof(found)}, {tail, strlen(tail)}}, 2);
	free(answer->schema);
}

/* Acts on FRAME_FIND_SCHEMA. This blocks, as the one who asks takes no records meanwhile. */
void
registry_find_schema(const Frame *frame)
{
	RegistryAnswer answer;
	char path[64];
	int32_t id;

	AssertStage(STAGE_READING);
	(void) frame_unpack(frame, &id, sizeof(id));
	(void) snprintf(path, sizeof(path), "/schemas/ids/%d", id);
	start_client();
	request_anywhere(ASK_FOR_SCHEMA, path, NULL, &answer);
	send_found(&answer);
}

/* Acts on FRAME_FIND_SCHEMA_ID, in the same way. */
void
registry_find_id(const Frame *frame)
{
	Span rest = frame_payload(frame);
	const char *subject = text_read(&rest);
	RegistryAnswer answer;

	AssertStage(STAGE_READING);
	start_client();
	post_schema(ASK_FOR_ID, subject, text_read(&rest), &answer);
	send_found(&answer);
}

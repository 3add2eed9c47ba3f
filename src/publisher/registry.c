/*
 * registry.c
 *		Gets the ids of the worker's Avro schemas from the schema registry, and looks schemas up.
 *
 * A schema has its id before any later record is produced, however long that takes. We use the HTTP
 * API of Confluent's Schema Registry.
 *
 * A request can block, even on resolving a host's name. So it runs on a thread of its own, while
 * the main thread goes on delivering earlier records. That thread must neither use the channel nor
 * exit, and puts all trouble into its answer.
 */
#include <curl/curl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "publisher/clock.h"
#include "publisher/delivery.h"
#include "publisher/registry.h"
#include "publisher/registry_http.h"

#define RETRY_MS 1000
#define SLOW_MS 5000

#define HTTP_OK 200
#define HTTP_UNAUTHORIZED 401
#define HTTP_FORBIDDEN 403
#define HTTP_NOT_FOUND 404
#define HTTP_CONFLICT 409
#define HTTP_UNPROCESSABLE 422

/* The registry's own codes. By the first three, its 404 differs from that of a wrong address. */
#define SUBJECT_NOT_FOUND 40401
#define VERSION_NOT_FOUND 40402
#define SCHEMA_NOT_FOUND 40403
#define NOT_PERMITTED 42205 /* it is in read-only or import mode, as during a migration */

#define WITH_DELETED "?deleted=true"
#define KSQLDB_NAMESPACE "io.confluent.ksql.avro_schemas"

typedef enum Question
{
	ASK_TO_REGISTER,
	ASK_FOR_ID,
	ASK_FOR_SCHEMA,
	ASK_FOR_VERSIONS,
	ASK_FOR_TYPES,
} Question;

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
	int version;			  /* the highest, for ASK_FOR_VERSIONS; otherwise 0 */
	int64_t retry_after_ms;	  /* the pause that the registry has asked for */
	bool ksqldb_has_subject;  /* which explains a rejection */
	char cause[MESSAGE_SIZE]; /* never contains a secret */
} RegistryAnswer;

static const RegistryAnswer out_of_memory = {REGISTRY_RETRY,
											 .cause = "the publisher is out of memory"};

static const char *settings[REGISTRY_SETTING_COUNT];

/* The one schema that is being registered. */
static struct
{
	Frame *frame; /* NULL if there is none */
	const char *subject;
	const char *schema;
	bool is_key;
	bool reported_waiting;
	int64_t ask_again_at;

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
		settings[i] = must_allocate(strdup(text_read(&rest)));
	registry_http_configure(settings);
}

static void __attribute__((format(printf, 2, 3)))
explain(RegistryAnswer *answer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void) vsnprintf(answer->cause, sizeof(answer->cause), format, arguments);
	va_end(arguments);
}

static int
integer_member(const cJSON *object, const char *name)
{
	const cJSON *member = cJSON_GetObjectItemCaseSensitive(object, name);

	return cJSON_IsNumber(member) ? member->valueint : 0;
}

static int
highest_number(const cJSON *list)
{
	int highest = 0;

	for (const cJSON *item = list->child; item != NULL; item = item->next)
		if (cJSON_IsNumber(item) && item->valueint > highest)
			highest = item->valueint;
	return highest;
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
	int code = integer_member(reply, "error_code");
	bool is_look_up = question != ASK_TO_REGISTER && question != ASK_FOR_TYPES;
	bool wants_list = question == ASK_FOR_VERSIONS || question == ASK_FOR_TYPES;

	if (status == HTTP_OK && question == ASK_FOR_SCHEMA && schema != NULL)
	{
		if ((answer->schema = strdup(schema)) != NULL)
			answer->outcome = REGISTRY_OK;
	}
	else if (status == HTTP_OK && question != ASK_FOR_SCHEMA &&
			 (wants_list ? cJSON_IsArray(reply) : has_id))
	{
		answer->outcome = REGISTRY_OK;
		answer->id = has_id ? (uint32_t) id->valueint : 0;
		answer->version = question == ASK_FOR_VERSIONS ? highest_number(reply) : 0;
	}
	else if (status == HTTP_NOT_FOUND && is_look_up &&
			 (code == SUBJECT_NOT_FOUND || code == VERSION_NOT_FOUND || code == SCHEMA_NOT_FOUND))
		answer->outcome = REGISTRY_ABSENT;
	else if (status == HTTP_OK)
		explain(answer, "the reply is not that of a schema registry");
	else if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN)
		explain(answer, "HTTP %ld: access is denied", status);
	else if (message == NULL)
		explain(answer, "HTTP %ld", status);
	else
	{
		if (question == ASK_TO_REGISTER && code != NOT_PERMITTED &&
			(status == HTTP_CONFLICT || status == HTTP_UNPROCESSABLE))
			answer->outcome = REGISTRY_REJECTED;
		explain(answer, "HTTP %ld: %s", status, message);
	}
}

/*
 * Makes a request at each URL in turn, until one settles the question. A registry that asks for a
 * pause gets it at all of its addresses.
 */
static void
request(Question question, const char *path, const char *body, RegistryAnswer *answer)
{
	*answer = out_of_memory;
	for (int left = registry_http_url_count(); left > 0; left--)
	{
		RegistryReply reply;

		registry_http_request(path, body, &reply);
		*answer = out_of_memory;
		answer->retry_after_ms = reply.retry_after_ms;
		if (reply.status == HTTP_NO_REPLY)
			explain(answer, "%s", reply.trouble);
		else
			read_reply(reply.status, reply.body, question, answer);
		cJSON_Delete(reply.body);
		if (answer->outcome != REGISTRY_RETRY)
			return;
		registry_http_use_next_url();
		if (answer->retry_after_ms > 0)
			return;
	}
}

/* The same for a path that begins with a subject. A schema is posted, if there is one. */
static void
ask_subject(Question question, const char *subject, const char *rest_of_path, const char *schema,
			RegistryAnswer *answer)
{
	cJSON *object = cJSON_CreateObject();
	char *body = schema != NULL && cJSON_AddStringToObject(object, "schema", schema)
					 ? cJSON_PrintUnformatted(object)
					 : NULL;
	char *escaped = registry_http_escape(subject);
	char *path;

	*answer = out_of_memory;
	if ((schema == NULL || body != NULL) && escaped != NULL &&
		asprintf(&path, "/subjects/%s%s", escaped, rest_of_path) >= 0)
	{
		request(question, path, body, answer);
		free(path);
	}
	curl_free(escaped);
	cJSON_free(body);
	cJSON_Delete(object);
}

/* A float's default has two spellings, and connect.default has the number too, in only one. */
static cJSON *
parse_without_numeric_defaults(const char *schema)
{
	cJSON *record = cJSON_Parse(schema);
	cJSON *fields = cJSON_GetObjectItemCaseSensitive(record, "fields");

	for (cJSON *field = fields ? fields->child : NULL; field != NULL; field = field->next)
		if (cJSON_IsNumber(cJSON_GetObjectItemCaseSensitive(field, "default")))
			cJSON_DeleteItemFromObjectCaseSensitive(field, "default");
	return record;
}

static bool
is_same_schema(const char *one, const char *other)
{
	cJSON *parsed[] = {parse_without_numeric_defaults(one), parse_without_numeric_defaults(other)};
	bool is_same = cJSON_Compare(parsed[0], parsed[1], true);

	cJSON_Delete(parsed[0]);
	cJSON_Delete(parsed[1]);
	return is_same;
}

/*
 * Finds the subject's newest version that differs from a schema at most in its spelling, such as
 * the order of its members. The version "latest" is never a deleted one, so we ask for the list.
 */
static void
find_spelling(const char *subject, const char *schema, const char *query, RegistryAnswer *answer)
{
	char path[64];

	(void) snprintf(path, sizeof(path), "/versions%s", query);
	ask_subject(ASK_FOR_VERSIONS, subject, path, NULL, answer);
	for (int version = answer->version; version > 0 && answer->outcome != REGISTRY_RETRY; version--)
	{
		(void) snprintf(path, sizeof(path), "/versions/%d%s", version, query);
		ask_subject(ASK_FOR_SCHEMA, subject, path, NULL, answer);
		if (answer->outcome == REGISTRY_OK && is_same_schema(answer->schema, schema))
			return;
		free(answer->schema);
		answer->schema = NULL;
	}
}

/*
 * Posts a key's schema in the spelling that its subject has already. Some registries give another
 * order of members another id, and since the id is part of a key, every key would move.
 *
 * Versions that have been soft-deleted count, as records keep their ids, unless the request itself
 * could not find them.
 */
static void
post_key_schema(Question question, const char *subject, const char *rest_of_path,
				const char *schema, RegistryAnswer *answer)
{
	char *spelling;

	find_spelling(subject, schema, question == ASK_TO_REGISTER ? WITH_DELETED : rest_of_path,
				  answer);
	if (answer->outcome == REGISTRY_RETRY)
		return;
	spelling = answer->schema;
	ask_subject(question, subject, rest_of_path, spelling ? spelling : schema, answer);
	free(spelling);
}

/* ksqlDB gives an empty subject a schema of its own, with which ours cannot be compatible. */
static bool
ksqldb_has_subject(const char *subject)
{
	RegistryAnswer latest;
	bool has_it;

	ask_subject(ASK_FOR_SCHEMA, subject, "/versions/latest", NULL, &latest);
	has_it = latest.outcome == REGISTRY_OK && strstr(latest.schema, KSQLDB_NAMESPACE) != NULL;
	free(latest.schema);
	return has_it;
}

/* The request's thread. */
static void *
register_pending(void *unused)
{
	bool registers = settings[REGISTRY_AUTO_REGISTER][0] != '\0';
	Question question = registers ? ASK_TO_REGISTER : ASK_FOR_ID;
	const char *path = registers ? "/versions" : "";

	if (pending.is_key)
		post_key_schema(question, pending.subject, path, pending.schema, &pending.answer);
	else
		ask_subject(question, pending.subject, path, pending.schema, &pending.answer);
	if (pending.answer.outcome == REGISTRY_REJECTED)
		pending.answer.ksqldb_has_subject = ksqldb_has_subject(pending.subject);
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
	SchemaFrame declared;
	Span rest = frame_unpack(frame, &declared, sizeof(declared));

	Assert(pending.frame == NULL);
	if (publisher.stage == STAGE_HALTED)
	{
		free(frame);
		return;
	}
	pending.frame = frame;
	pending.is_key = declared.is_key;
	pending.subject = text_read(&rest);
	pending.schema = text_read(&rest);
	registry_http_start();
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

static void
report_absence(void)
{
	RegistryWaitFrame wait = {.waiting = true, .lacks_schema = true};

	channel_send_text(FRAME_REGISTRY_WAIT, &wait, sizeof(wait),
					  "subject \"%s\" lacks the schema of the next %s", pending.subject,
					  pending.is_key ? "key" : "value");
	pending.reported_waiting = true;
}

/* Acts on the answer of a request that has ended. */
static void
finish_request(void)
{
	RegistryWaitFrame over = {.waiting = false};

	pthread_join(pending.thread, NULL);
	pending.has_thread = false;
	if (pending.answer.outcome == REGISTRY_RETRY || pending.answer.outcome == REGISTRY_ABSENT)
	{
		int64_t pause_ms = pending.answer.retry_after_ms;

		pending.ask_again_at = now_ms() + (pause_ms > RETRY_MS ? pause_ms : RETRY_MS);
		if (pending.answer.outcome == REGISTRY_ABSENT)
			report_absence();
		else
			report_waiting(pending.answer.cause);
		return;
	}
	if (pending.reported_waiting)
		channel_send(FRAME_REGISTRY_WAIT, &over, sizeof(over));
	pending.reported_waiting = false;

	if (pending.answer.outcome == REGISTRY_REJECTED)
	{
		Rejection rejection = {.schema = publisher.schema_count + 1};
		bool is_ksqldb = pending.answer.ksqldb_has_subject;
		FailureFrame failure = {is_ksqldb ? FAILURE_KSQLDB_SCHEMA : FAILURE_SCHEMA};

		/* Earlier records are delivered first, so that a resumed pipeline does not repeat them. */
		delivery_halt(RD_KAFKA_RESP_ERR_NO_ERROR);
		channel_send(FRAME_REJECTION, &rejection, sizeof(rejection));
		channel_send_text(FRAME_FAILURE, &failure, sizeof(failure),
						  "the schema registry rejects the schema of subject \"%s\"%s: %s",
						  pending.subject, is_ksqldb ? ", which has one by ksqlDB" : "",
						  pending.answer.cause);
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
		if (now_ms() >= pending.ask_again_at)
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
	registry_http_start();
	request(ASK_FOR_TYPES, "/schemas/types", NULL, &answer);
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
	registry_http_start();
	request(ASK_FOR_SCHEMA, path, NULL, &answer);
	send_found(&answer);
}

/* Acts on FRAME_FIND_SCHEMA_ID, which is about a key, in the same way. */
void
registry_find_id(const Frame *frame)
{
	Span rest = frame_payload(frame);
	const char *subject = text_read(&rest);
	RegistryAnswer answer;

	AssertStage(STAGE_READING);
	registry_http_start();
	post_key_schema(ASK_FOR_ID, subject, WITH_DELETED, text_read(&rest), &answer);
	send_found(&answer);
}

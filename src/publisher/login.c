/*
 * login.c
 *		Keeps every client supplied with a token or a Kerberos ticket that has not expired.
 *
 * One thread gets them, and hands each new token to all clients. librdkafka's own callback for that
 * would ask once for each client, and only while the client is polled. Nothing waits for the
 * thread, so a server that does not answer it makes an outage like any other.
 *
 * PLAIN and SCRAM need none of this, and the thread is then not started.
 */
#include <curl/curl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "publisher/clock.h"
#include "publisher/kerberos.h"
#include "publisher/login.h"
#include "publisher/msk_iam.h"

/* After a failure or a refusal the next attempt waits, each time twice as long. */
#define SHORTEST_WAIT_MS 1000
#define LONGEST_WAIT_MS 16000

/* Far more than the pool's producers, and the handful of other clients. */
#define MAX_CLIENTS (MAX_PRODUCERS + 32)

/* The option has at most 1024 bytes, and a name or a value takes one or more for its separator. */
#define MAX_EXTENSION_WORDS 1026

typedef enum Method
{
	METHOD_NONE,
	METHOD_TOKEN_FILE,
	METHOD_TOKEN_ENDPOINT,
	METHOD_MSK_IAM,
	METHOD_KERBEROS,
} Method;

/* A text is NULL if it is unset. Nothing here changes once the thread has started. */
static struct
{
	Method method;
	const char *protocol;
	const char *mechanism;
	const char *token_file;
	ClientCredentials oauth;
	AwsSettings aws;
	const char *keytab;
	const char *principal;
	const char *extension_list;
	const char *extensions[MAX_EXTENSION_WORDS]; /* names and values */
	size_t extension_words;
} settings;

/* The lock guards these, and is never held while anything is awaited. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct
{
	rd_kafka_t *clients[MAX_CLIENTS];
	int client_count;
	Token token; /* the last that we got, or all zeros. Only our thread writes it */
} shared;

static atomic_bool was_refused;

/* Keeps a property if it is about the login. Returns true if librdkafka must not be given it. */
bool
login_take_property(const char *name, const char *value)
{
	static const char *unused;
	static const struct
	{
		const char *name;
		const char **value;
	} properties[] = {
		{"https.ca.location", &settings.oauth.ca_file},
		{"sasl.aws.credentials.file", &settings.aws.credentials_file},
		{"sasl.aws.profile", &settings.aws.profile},
		{"sasl.aws.region", &settings.aws.region},
		{"sasl.aws.role.arn", &settings.aws.role},
		{"sasl.aws.sts.endpoint.url", &settings.aws.sts_url},
		{"sasl.aws.web.identity.token.file", &settings.aws.web_identity_file},
		{"sasl.kerberos.keytab", &settings.keytab},
		{"sasl.kerberos.principal", &settings.principal},
		{"sasl.mechanism", &settings.mechanism},
		{"sasl.oauthbearer.client.id", &settings.oauth.id},
		{"sasl.oauthbearer.client.secret", &settings.oauth.secret},
		{"sasl.oauthbearer.extensions", &settings.extension_list},
		{"sasl.oauthbearer.method", &unused},
		{"sasl.oauthbearer.scope", &settings.oauth.scope},
		{"sasl.oauthbearer.token.endpoint.url", &settings.oauth.url},
		{"sasl.oauthbearer.token.file", &settings.token_file},
		{"security.protocol", &settings.protocol},
	};

	for (size_t i = 0; i < sizeof(properties) / sizeof(properties[0]); i++)
		if (strcmp(name, properties[i].name) == 0)
		{
			*properties[i].value = must_allocate(strdup(value));
			return properties[i].value != &settings.protocol;
		}
	return false;
}

/* Splits name=value pairs at their commas. The worker has checked the syntax. */
static void
split_extensions(const char *list)
{
	char *end = must_allocate(strdup(list));
	const char *next = list;

	while (*next != '\0' && settings.extension_words < MAX_EXTENSION_WORDS)
	{
		char *pair = end;

		for (; *next != '\0' && *next != ','; next++)
		{
			if (next[0] == '\\' && next[1] == ',')
				next++;
			*end++ = *next;
		}
		*end++ = '\0';
		next += *next == ',';
		settings.extensions[settings.extension_words++] = token_trim(strsep(&pair, "="));
		settings.extensions[settings.extension_words++] = pair ? token_trim(pair) : "";
	}
}

/*
 * The caller holds the lock. librdkafka refuses only a token that has expired, since its text and
 * the extensions have been checked. The client then waits for the next.
 */
static void
hand_token_to(rd_kafka_t *client)
{
	const Token *token = &shared.token;
	char ignored[MESSAGE_SIZE];

	if (token->text[0] != '\0')
		(void) rd_kafka_oauthbearer_set_token(
			client, token->text, token->expires_at, token->subject[0] ? token->subject : "unknown",
			settings.extensions, settings.extension_words, ignored, sizeof(ignored));
}

static bool
has_expired(void)
{
	return shared.token.expires_at <= unix_time_ms();
}

static void
tell_worker(const char *problem)
{
	bool is_lacking = has_expired();

	if (is_lacking && problem[0] == '\0')
		problem = settings.method == METHOD_KERBEROS ? "the request for a ticket has no answer yet"
													 : "the request for a token has no answer yet";
	channel_post_login(is_lacking, problem);
}

static bool
get_token(Token *token, char problem[MESSAGE_SIZE])
{
	switch (settings.method)
	{
		case METHOD_TOKEN_FILE:
			return token_from_file("sasl.oauthbearer.token.file", settings.token_file, token,
								   problem);
		case METHOD_TOKEN_ENDPOINT:
			return token_from_endpoint(&settings.oauth, token, problem);
		case METHOD_MSK_IAM:
			return msk_iam_token(&settings.aws, token, problem);
		case METHOD_KERBEROS:
			return kerberos_get_ticket(settings.keytab, settings.principal, token, problem);
		case METHOD_NONE:
			break;
	}
	abort();
}

/* Returns how long to keep the new token, or -1 if there is none. The old one then stays in use. */
static int64_t
renew(char problem[MESSAGE_SIZE])
{
	static Token token;
	bool is_new;

	if (!get_token(&token, problem))
		return -1;
	problem[0] = '\0';
	is_new = strcmp(token.text, shared.token.text) != 0 || has_expired();

	pthread_mutex_lock(&lock);
	shared.token = token;
	for (int i = 0; i < shared.client_count && is_new; i++)
		hand_token_to(shared.clients[i]);
	pthread_mutex_unlock(&lock);
	return token.keep_ms;
}

/*
 * A token that the brokers refuse is replaced early, since it may have been revoked, or signed with
 * a key that has been withdrawn. The time of day is watched too, because expiry goes by that, and
 * the other clock stands still while a virtual machine is paused.
 */
static void *
renew_for_ever(void *unused)
{
	int64_t backoff_ms = SHORTEST_WAIT_MS;
	char problem[MESSAGE_SIZE] = "";

	tell_worker(problem);
	for (;;)
	{
		int64_t keep_ms = renew(problem);
		int64_t started = now_ms();
		int64_t due_at = unix_time_ms() + keep_ms;
		bool is_due;
		bool is_early;

		was_refused = false;
		do
		{
			tell_worker(problem);
			(void) poll(NULL, 0, SHORTEST_WAIT_MS);
			is_due = keep_ms >= 0 && (now_ms() - started >= keep_ms || unix_time_ms() >= due_at);
			is_early = (keep_ms < 0 || was_refused) && now_ms() - started >= backoff_ms;
		} while (!is_due && !is_early);

		/* Only a server needs to be spared. */
		if (is_due || settings.method == METHOD_TOKEN_FILE)
			backoff_ms = SHORTEST_WAIT_MS;
		else if (backoff_ms < LONGEST_WAIT_MS)
			backoff_ms *= 2;
	}
	return NULL;
}

static void
set_property(rd_kafka_conf_t *conf, const char *name, const char *value)
{
	char problem[MESSAGE_SIZE];

	if (rd_kafka_conf_set(conf, name, value, problem, sizeof(problem)) != RD_KAFKA_CONF_OK)
		fail(FAILURE_CONFIGURATION, "librdkafka %s cannot log in with %s: %s",
			 rd_kafka_version_str(), settings.mechanism, problem);
}

/* Completes the configuration from which all clients start, and begins to get tokens. */
void
login_start(rd_kafka_conf_t *conf)
{
	const char *mechanism = settings.mechanism;

	if (mechanism == NULL || settings.protocol == NULL || strstr(settings.protocol, "sasl") == NULL)
		return;
	if (strcmp(mechanism, "OAUTHBEARER") == 0)
	{
		settings.method = settings.token_file ? METHOD_TOKEN_FILE : METHOD_TOKEN_ENDPOINT;
		if (settings.extension_list != NULL)
			split_extensions(settings.extension_list);
	}
	else if (strcmp(mechanism, "AWS_MSK_IAM") == 0)
	{
		/* That is the name which Java's clients use. MSK takes the same proof as a bearer token. */
		settings.method = METHOD_MSK_IAM;
		settings.aws.ca_file = settings.oauth.ca_file;
		mechanism = "OAUTHBEARER";
	}
	else if (strcmp(mechanism, "GSSAPI") == 0)
	{
		settings.method = METHOD_KERBEROS;
		kerberos_use_own_cache();

		/* With any other value, librdkafka runs kinit. */
		set_property(conf, "sasl.kerberos.min.time.before.relogin", "0");
	}
	set_property(conf, "sasl.mechanism", mechanism);

	if (settings.method == METHOD_NONE)
		return;
	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		fail(FAILURE_KAFKA, "the publisher could not set libcurl up");
	(void) must_start_thread(renew_for_ever);
}

void
login_add_client(rd_kafka_t *client)
{
	pthread_mutex_lock(&lock);
	if (shared.client_count == MAX_CLIENTS)
		abort();
	shared.clients[shared.client_count++] = client;
	hand_token_to(client);
	pthread_mutex_unlock(&lock);
}

void
login_remove_client(const rd_kafka_t *client)
{
	pthread_mutex_lock(&lock);
	for (int i = 0; i < shared.client_count; i++)
		if (shared.clients[i] == client)
			shared.clients[i] = shared.clients[--shared.client_count];
	pthread_mutex_unlock(&lock);
}

/* Has the token replaced early. librdkafka reports a lasting refusal about twice a minute. */
void
login_note_refusal(void)
{
	was_refused = true;
}

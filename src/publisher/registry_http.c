/*
 * registry_http.c
 *		Makes single HTTP requests to the schema registry, with the configured credentials.
 *
 * Requests go to the configured addresses and nowhere else: there is no proxy, and redirections are
 * not followed. Secrets are read from their files for each request, so a new one needs no restart.
 */
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "publisher/registry_http.h"
#include "publisher/token.h"

#define CONNECT_TIMEOUT_MS 5000L
#define ANSWER_TIMEOUT_MS 30000L

/* So that one wrong Retry-After cannot hold a pipeline up for days. */
#define LONGEST_PAUSE_S 600

/* A rejection may quote a whole schema. */
#define LONGEST_REPLY ((size_t) 16 * 1024 * 1024)

typedef struct ReplyText
{
	char *text;
	size_t length;
} ReplyText;

static struct
{
	const char *const *settings;
	const char *current_url; /* points into the list of URLs */
	CURL *client;
	char error[CURL_ERROR_SIZE];
} http;

void
registry_http_configure(const char *const *settings)
{
	http.settings = settings;
	http.current_url = settings[REGISTRY_URLS];
}

static bool
is_set(RegistrySetting setting)
{
	return http.settings[setting][0] != '\0';
}

/* Appends to a ReplyText. Returning less than was given makes libcurl give up. */
static size_t
on_data(char *data, size_t size, size_t count, void *destination)
{
	ReplyText *reply = destination;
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

static void
add_header(struct curl_slist **headers, const char *name, const char *value)
{
	char line[MESSAGE_SIZE];

	(void) snprintf(line, sizeof(line), "%s: %s", name, value);
	*headers = must_allocate(curl_slist_append(*headers, line));
}

static void
set_headers(void)
{
	struct curl_slist *headers = must_allocate(curl_slist_append(NULL, "Expect:"));

	add_header(&headers, "Content-Type", "application/vnd.schemaregistry.v1+json");
	add_header(&headers, "Accept", "application/vnd.schemaregistry.v1+json, application/json");
	if (is_set(REGISTRY_LOGICAL_CLUSTER))
		add_header(&headers, "target-sr-cluster", http.settings[REGISTRY_LOGICAL_CLUSTER]);
	if (is_set(REGISTRY_IDENTITY_POOL))
		add_header(&headers, "Confluent-Identity-Pool-Id", http.settings[REGISTRY_IDENTITY_POOL]);
	require_accepted(curl_easy_setopt(http.client, CURLOPT_HTTPHEADER, headers));
}

static void
set_tls_files(void)
{
	if (is_set(REGISTRY_CA_FILE))
	{
		require_accepted(
			curl_easy_setopt(http.client, CURLOPT_CAINFO, http.settings[REGISTRY_CA_FILE]));

		/* This may fail, since not every TLS library has a directory of certificates to drop. */
		(void) curl_easy_setopt(http.client, CURLOPT_CAPATH, NULL);
	}
	if (is_set(REGISTRY_KEYSTORE))
	{
		require_accepted(
			curl_easy_setopt(http.client, CURLOPT_SSLCERT, http.settings[REGISTRY_KEYSTORE]));
		require_accepted(curl_easy_setopt(http.client, CURLOPT_SSLCERTTYPE,
										  is_set(REGISTRY_KEYSTORE_IS_PKCS12) ? "P12" : "PEM"));

		/* Given no password at all, OpenSSL would ask a terminal for that of an encrypted key. */
		require_accepted(curl_easy_setopt(http.client, CURLOPT_KEYPASSWD, ""));
	}
}

/* Sets libcurl up, unless that has been done. */
void
registry_http_start(void)
{
	if (http.client != NULL)
		return;
	if (http.settings == NULL)
		fail(FAILURE_PROTOCOL, "a schema has come before its registry");
	require_accepted(curl_global_init(CURL_GLOBAL_DEFAULT));
	http.client = must_allocate(curl_easy_init());

	require_accepted(curl_easy_setopt(http.client, CURLOPT_USERAGENT, "outbox_cdc"));
	require_accepted(curl_easy_setopt(http.client, CURLOPT_NOSIGNAL, 1L));
	require_accepted(curl_easy_setopt(http.client, CURLOPT_PROXY, ""));
	require_accepted(curl_easy_setopt(http.client, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS));
	require_accepted(curl_easy_setopt(http.client, CURLOPT_TIMEOUT_MS, ANSWER_TIMEOUT_MS));
	require_accepted(curl_easy_setopt(http.client, CURLOPT_ERRORBUFFER, http.error));
	require_accepted(curl_easy_setopt(http.client, CURLOPT_WRITEFUNCTION, on_data));
	if (is_set(REGISTRY_USER))
		require_accepted(
			curl_easy_setopt(http.client, CURLOPT_USERNAME, http.settings[REGISTRY_USER]));
	else
		require_accepted(curl_easy_setopt(http.client, CURLOPT_HTTPAUTH, CURLAUTH_BEARER));
	set_headers();
	set_tls_files();
}

/*
 * Gives libcurl the first line of the file that a setting names, if that is set. Messages leave the
 * path out, in case the user has put the secret itself there.
 */
static bool
load_secret(RegistrySetting setting, const char *option, CURLoption use, RegistryReply *reply)
{
	char buffer[TOKEN_SIZE];
	char *secret;

	if (!is_set(setting))
		return true;
	secret =
		token_read_file(option, http.settings[setting], buffer, sizeof(buffer), reply->trouble);
	if (secret == NULL)
		return false;
	secret[strcspn(secret, "\r\n")] = '\0';
	if (secret[0] == '\0')
		return token_explain(reply->trouble, "%s is empty", option);
	secret = token_trim(secret);
	if (setting == REGISTRY_TOKEN_FILE && strpbrk(secret, " \t\"") != NULL)
		return token_explain(reply->trouble, "%s must hold one token and nothing else", option);
	return curl_easy_setopt(http.client, use, secret) == CURLE_OK;
}

static bool
load_secrets(RegistryReply *reply)
{
	return load_secret(REGISTRY_PASSWORD_FILE, "schema.registry.password.file", CURLOPT_PASSWORD,
					   reply) &&
		   load_secret(REGISTRY_TOKEN_FILE, "bearer.auth.token.file", CURLOPT_XOAUTH2_BEARER,
					   reply) &&
		   load_secret(REGISTRY_KEYSTORE_PASSWORD_FILE,
					   "schema.registry.ssl.keystore.password.file", CURLOPT_KEYPASSWD, reply);
}

static void
transfer(const char *url, const char *body, RegistryReply *reply)
{
	ReplyText received = {NULL, 0};
	curl_off_t pause_s = 0;
	CURLcode code = body ? curl_easy_setopt(http.client, CURLOPT_POSTFIELDS, body)
						 : curl_easy_setopt(http.client, CURLOPT_HTTPGET, 1L);

	http.error[0] = '\0';
	if (code == CURLE_OK)
		code = curl_easy_setopt(http.client, CURLOPT_URL, url);
	if (code == CURLE_OK)
		code = curl_easy_setopt(http.client, CURLOPT_WRITEDATA, &received);
	if (code == CURLE_OK)
		code = curl_easy_perform(http.client);
	if (code == CURLE_OK)
		code = curl_easy_getinfo(http.client, CURLINFO_RETRY_AFTER, &pause_s);
	if (code == CURLE_OK)
		code = curl_easy_getinfo(http.client, CURLINFO_RESPONSE_CODE, &reply->status);
	if (code == CURLE_OK)
	{
		reply->body = received.text ? cJSON_Parse(received.text) : NULL;
		if (pause_s > 0)
			reply->retry_after_ms = 1000 * (pause_s < LONGEST_PAUSE_S ? pause_s : LONGEST_PAUSE_S);
	}
	else
		(void) token_explain(reply->trouble, "%s",
							 http.error[0] ? http.error : curl_easy_strerror(code));
	free(received.text);
}

void
registry_http_request(const char *path, const char *body, RegistryReply *reply)
{
	const char *base = http.current_url + strspn(http.current_url, " \t\r\n");
	int length = (int) strcspn(base, ", \t\r\n");
	char *url;

	*reply = (RegistryReply){HTTP_NO_REPLY, .trouble = "the publisher is out of memory"};
	while (length > 0 && base[length - 1] == '/')
		length--;
	if (asprintf(&url, "%.*s%s", length, base, path) < 0)
		return;
	if (load_secrets(reply))
		transfer(url, body, reply);
	free(url);
}

void
registry_http_use_next_url(void)
{
	const char *comma = strchr(http.current_url, ',');

	http.current_url = comma ? comma + 1 : http.settings[REGISTRY_URLS];
}

int
registry_http_url_count(void)
{
	int count = 1;

	for (const char *next = http.settings[REGISTRY_URLS]; *next != '\0'; next++)
		count += *next == ',';
	return count;
}

char *
registry_http_escape(const char *text)
{
	return curl_easy_escape(http.client, text, 0);
}

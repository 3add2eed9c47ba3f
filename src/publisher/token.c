/*
 * token.c
 *		Gets bearer tokens from a file or from an OAuth token endpoint.
 *
 * librdkafka can ask an endpoint itself, but only if it was built with libcurl, which Debian's was
 * not. Nothing here verifies a token: that is for whoever receives it.
 */
#include <cjson/cJSON.h>
#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "publisher/clock.h"
#include "publisher/token.h"

#define CONNECT_TIMEOUT_MS 5000L
#define ANSWER_TIMEOUT_MS 15000L
#define HTTP_OK 200

/* Reading a file costs nothing, and its writer may replace the token at any time. */
#define FILE_KEEP_MS 1000

/* What we take a token's life to be if nothing states it, and the most that we count on. */
#define UNSTATED_LIFE_MS (300 * 1000.0)
#define LONGEST_LIFE_MS (24 * 3600 * 1000.0)

#define BLANKS " \t\r\n"
#define JWT_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.="
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

bool
token_explain(char problem[MESSAGE_SIZE], const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void) vsnprintf(problem, MESSAGE_SIZE, format, arguments);
	va_end(arguments);
	return false;
}

char *
token_trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && strchr(BLANKS, end[-1]) != NULL)
		*--end = '\0';
	return text + strspn(text, BLANKS);
}

char *
token_read_file(const char *name, const char *path, char *buffer, size_t size,
				char problem[MESSAGE_SIZE])
{
	/* Opening a FIFO would wait for a writer. */
	int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	ssize_t length = file < 0 ? -1 : read(file, buffer, size);
	size_t mark = strlen(BYTE_ORDER_MARK);
	char *text = NULL;

	if (length < 0)
		token_explain(problem, "could not read %s: %s", name, strerror(errno));
	else if ((size_t) length == size)
		token_explain(problem, "%s is larger than %zu bytes", name, size - 1);
	else if (memchr(buffer, '\0', length) != NULL)
		token_explain(problem, "%s has zero bytes in it, as UTF-16 does", name);
	else
	{
		buffer[length] = '\0';
		text = token_trim(buffer + (strncmp(buffer, BYTE_ORDER_MARK, mark) == 0 ? mark : 0));
	}
	if (file >= 0)
		close(file);
	return text;
}

/* Whether the text can stand in a header. librdkafka would quote a token that it refuses. */
static bool
is_one_word(const char *text)
{
	const unsigned char *next = (const unsigned char *) text;

	while (*next > ' ' && *next <= '~')
		next++;
	return *next == '\0' && *text != '\0';
}

/* Returns the JSON object between a JWT's two dots, or NULL if the token is not a JWT. */
static cJSON *
parse_claims(const Token *token)
{
	const char *first = strchr(token->text, '.');
	const char *second = first ? strchr(first + 1, '.') : NULL;
	unsigned char base64[TOKEN_SIZE + 4];
	unsigned char json[TOKEN_SIZE] = "";
	int length = 0;
	cJSON *claims;

	if (second == NULL)
		return NULL;

	/* OpenSSL knows only the standard alphabet, with padding. */
	for (const char *next = first + 1; next < second; next++)
		base64[length++] = *next == '-' ? '+' : *next == '_' ? '/' : *next;
	while (length % 4 != 0)
		base64[length++] = '=';
	claims = EVP_DecodeBlock(json, base64, length) < 0 ? NULL : cJSON_Parse((char *) json);
	if (cJSON_IsObject(claims))
		return claims;
	cJSON_Delete(claims);
	return NULL;
}

/* Sets the token's subject, and its life if it states one. Returns whether it is a JWT. */
static bool
read_claims(Token *token, double *life_ms)
{
	cJSON *claims = parse_claims(token);
	const cJSON *expiry = cJSON_GetObjectItemCaseSensitive(claims, "exp");
	const char *subject = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(claims, "sub"));
	bool is_jwt = claims != NULL;

	(void) snprintf(token->subject, sizeof(token->subject), "%s",
					subject != NULL && is_one_word(subject) ? subject : "");
	if (cJSON_IsNumber(expiry))
		*life_ms = expiry->valuedouble * 1000 - (double) unix_time_ms();
	cJSON_Delete(claims);
	return is_jwt;
}

/* Takes a positive life, and returns as much of it as we count on. */
static int64_t
set_expiry(Token *token, double life_ms)
{
	int64_t life = (int64_t) (life_ms < LONGEST_LIFE_MS ? life_ms : LONGEST_LIFE_MS);

	token->expires_at = unix_time_ms() + life;
	return life;
}

/* Only a JWT is accepted, so that a wrong path cannot send some other secret to the brokers. */
bool
token_from_file(const char *option, const char *path, Token *token, char problem[MESSAGE_SIZE])
{
	char name[MESSAGE_SIZE];
	const char *text;
	double life_ms = UNSTATED_LIFE_MS;

	(void) snprintf(name, sizeof(name), "%s \"%s\"", option, path);
	if ((text = token_read_file(name, path, token->text, TOKEN_SIZE, problem)) == NULL)
		return false;
	memmove(token->text, text, strlen(text) + 1);
	if (token->text[0] == '\0')
		return token_explain(problem, "%s is empty", name);
	if (token->text[strspn(token->text, JWT_CHARACTERS)] != '\0' || !read_claims(token, &life_ms))
		return token_explain(problem, "%s must hold one JWT and nothing else", name);
	if (life_ms < 1)
		return token_explain(problem, "the token in %s has expired", name);
	(void) set_expiry(token, life_ms);
	token->keep_ms = FILE_KEEP_MS;
	return true;
}

/* Appends to a request's reply. Returning less than was given makes libcurl give up. */
static size_t
on_data(char *data, size_t size, size_t count, void *destination)
{
	TokenRequest *request = destination;
	size_t length = size * count;

	if (length >= sizeof(request->reply) - request->reply_length)
		return 0;
	memcpy(request->reply + request->reply_length, data, length);
	request->reply_length += length;
	request->reply[request->reply_length] = '\0';
	return length;
}

/* Returns the fields as a form, for curl_free(), or NULL. A form is written as a URL's query is. */
static char *
encode_form(const char *const *fields)
{
	CURLU *url = curl_url();
	bool is_whole = url != NULL;
	char *form = NULL;

	for (; is_whole && fields[0] != NULL; fields += 2)
	{
		char field[TOKEN_SIZE + 64];

		if (fields[1] == NULL)
			continue;
		(void) snprintf(field, sizeof(field), "%s=%s", fields[0], fields[1]);
		is_whole = curl_url_set(url, CURLUPART_QUERY, field, CURLU_APPENDQUERY | CURLU_URLENCODE) ==
				   CURLUE_OK;
	}
	if (is_whole)
		(void) curl_url_get(url, CURLUPART_QUERY, &form, 0);
	curl_url_cleanup(url);
	return form;
}

static bool
set_options(CURL *client, TokenRequest *request)
{
	bool is_set = curl_easy_setopt(client, CURLOPT_URL, request->url) == CURLE_OK &&
				  curl_easy_setopt(client, CURLOPT_PROXY, "") == CURLE_OK &&
				  curl_easy_setopt(client, CURLOPT_USERAGENT, "outbox_cdc") == CURLE_OK;

	/* These allocate nothing, and so cannot fail. */
	(void) curl_easy_setopt(client, CURLOPT_NOSIGNAL, 1L);
	(void) curl_easy_setopt(client, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
	(void) curl_easy_setopt(client, CURLOPT_TIMEOUT_MS, ANSWER_TIMEOUT_MS);
	(void) curl_easy_setopt(client, CURLOPT_WRITEFUNCTION, on_data);
	(void) curl_easy_setopt(client, CURLOPT_WRITEDATA, request);

	if (is_set && request->user != NULL)
		is_set = curl_easy_setopt(client, CURLOPT_USERNAME, request->user) == CURLE_OK &&
				 curl_easy_setopt(client, CURLOPT_PASSWORD, request->password) == CURLE_OK;
	if (is_set && request->ca_file != NULL)
	{
		is_set = curl_easy_setopt(client, CURLOPT_CAINFO, request->ca_file) == CURLE_OK;

		/* This may fail, since not every TLS library has a directory of certificates to drop. */
		(void) curl_easy_setopt(client, CURLOPT_CAPATH, NULL);
	}
	return is_set;
}

/* The request goes to its URL and nowhere else: there is no proxy, and no redirection. */
bool
token_post(TokenRequest *request, char problem[MESSAGE_SIZE])
{
	CURL *client = curl_easy_init();
	struct curl_slist *headers = curl_slist_append(NULL, request->accept);
	char *form = encode_form(request->fields);
	CURLcode code = CURLE_OUT_OF_MEMORY;

	request->reply[0] = '\0';
	request->reply_length = 0;
	if (client != NULL && headers != NULL && form != NULL && set_options(client, request))
	{
		(void) curl_easy_setopt(client, CURLOPT_HTTPHEADER, headers);
		(void) curl_easy_setopt(client, CURLOPT_POSTFIELDS, form);
		code = curl_easy_perform(client);
		(void) curl_easy_getinfo(client, CURLINFO_RESPONSE_CODE, &request->status);
	}
	curl_easy_cleanup(client);
	curl_slist_free_all(headers);
	curl_free(form);
	return code == CURLE_OK || token_explain(problem, "could not ask %s: %s", request->server,
											 code == CURLE_WRITE_ERROR ? "its reply is too long"
																	   : curl_easy_strerror(code));
}

/* Only the codes of RFC 6749 are passed on, because anything else may quote our credentials. */
static bool
explain_refusal(long status, const cJSON *reply, char problem[MESSAGE_SIZE])
{
	static const char *const codes[] = {"invalid_client",	   "invalid_grant",
										"invalid_request",	   "invalid_scope",
										"unauthorized_client", "unsupported_grant_type"};
	const char *code = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(reply, "error"));

	for (size_t i = 0; code != NULL && i < sizeof(codes) / sizeof(codes[0]); i++)
		if (strcmp(code, codes[i]) == 0)
			return token_explain(problem, "the token endpoint answers HTTP %ld: %s", status, code);
	return token_explain(problem, "the token endpoint answers HTTP %ld", status);
}

static bool
read_grant(const cJSON *reply, Token *token, char problem[MESSAGE_SIZE])
{
	const char *text =
		cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(reply, "access_token"));
	const cJSON *expires_in = cJSON_GetObjectItemCaseSensitive(reply, "expires_in");
	double life_ms = UNSTATED_LIFE_MS;

	if (text == NULL || !is_one_word(text) ||
		snprintf(token->text, TOKEN_SIZE, "%s", text) >= TOKEN_SIZE)
		return token_explain(problem, "the token endpoint's reply has no usable access_token");

	/* The token need not be a JWT. And expires_in is right even if our clock is not. */
	(void) read_claims(token, &life_ms);
	if (cJSON_IsNumber(expires_in))
		life_ms = expires_in->valuedouble * 1000;
	if (life_ms < 1)
		return token_explain(problem, "the token endpoint's token has expired");
	token->keep_ms = set_expiry(token, life_ms) / 2;
	return true;
}

bool
token_from_endpoint(const ClientCredentials *client, Token *token, char problem[MESSAGE_SIZE])
{
	const char *const fields[] = {"grant_type", "client_credentials", "scope", client->scope, NULL};
	TokenRequest request = {.server = "the token endpoint",
							.url = client->url,
							.ca_file = client->ca_file,
							.user = client->id,
							.password = client->secret,
							.accept = "Accept: application/json",
							.fields = fields};
	cJSON *reply;
	bool is_granted;

	if (!token_post(&request, problem))
		return false;
	reply = cJSON_Parse(request.reply);
	is_granted = request.status == HTTP_OK ? read_grant(reply, token, problem)
										   : explain_refusal(request.status, reply, problem);
	cJSON_Delete(reply);
	return is_granted;
}

/*
 * msk_iam.c
 *		Makes the tokens with which Amazon MSK lets an IAM identity in.
 *
 * A token is a URL for the action kafka-cluster:Connect, presigned with Signature Version 4 and
 * encoded in base64url. Nobody visits the URL. libcurl signs only headers, and distributions do not
 * all have AWS's own C libraries, so we assemble the texts and OpenSSL does the cryptography.
 *
 * Keys come from a file, from the environment, or from STS in exchange for a web identity token.
 * AWS's own libraries go on to ask the instance's metadata service. We ask no server that the user
 * has not named.
 */
#include <curl/curl.h>
#include <expat.h>
#include <limits.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "publisher/msk_iam.h"

#define SERVICE "kafka-cluster"
#define ALGORITHM "AWS4-HMAC-SHA256"
#define TOKEN_LIFE_SECONDS 900
#define HEX_DIGEST_SIZE (2 * SHA256_DIGEST_LENGTH + 1)
#define LARGEST_CREDENTIALS_FILE (256 * 1024)
#define HTTP_OK 200

/* A file's keys may be replaced shortly before they expire. Those from STS last for an hour. */
#define LOCAL_KEYS_KEEP_MS 10000
#define STS_KEYS_KEEP_MS 300000

/* It is part of the principal, and MSK closes a connection whose principal changes. */
#define SESSION_NAME "outbox_cdc"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define LETTERS LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* A part that is missing is empty. */
typedef struct Keys
{
	char id[256];
	char secret[256];
	char session[7168]; /* a token has room for this even if all of it must be escaped */
	bool is_cut_short;
} Keys;

/* Returns the option's value, or else the variable's, or NULL. */
static const char *
choose(const char *option, const char *variable)
{
	const char *value = option ? option : getenv(variable);

	return value != NULL && value[0] != '\0' ? value : NULL;
}

#define SET_PART(keys, part, value)                                                                \
	((keys)->is_cut_short |=                                                                       \
	 snprintf((keys)->part, sizeof((keys)->part), "%s", (value)) >= (int) sizeof((keys)->part))

/* ---- Keys from a credentials file ---- */

static void
take_file_setting(Keys *keys, const char *name, const char *value)
{
	if (strcasecmp(name, "aws_access_key_id") == 0)
		SET_PART(keys, id, value);
	else if (strcasecmp(name, "aws_secret_access_key") == 0)
		SET_PART(keys, secret, value);
	else if (strcasecmp(name, "aws_session_token") == 0)
		SET_PART(keys, session, value);
}

/* Other settings are passed over, credential_process among them. So are comments. */
static bool
keys_from_file(const char *path, const char *profile, Keys *keys, char problem[MESSAGE_SIZE])
{
	char buffer[LARGEST_CREDENTIALS_FILE];
	char file[MESSAGE_SIZE];
	char *rest;
	bool is_in_profile = false;

	(void) snprintf(file, sizeof(file), "the AWS credentials file \"%s\"", path);
	if ((rest = token_read_file(file, path, buffer, sizeof(buffer), problem)) == NULL)
		return false;
	while (rest != NULL)
	{
		char *line = token_trim(strsep(&rest, "\n"));
		char *name = strsep(&line, line[0] == '[' ? "]" : "=");

		if (name[0] == '[')
			is_in_profile = line != NULL && strcmp(token_trim(name + 1), profile) == 0;
		else if (line != NULL && is_in_profile)
			take_file_setting(keys, token_trim(name), token_trim(line));
	}
	return (keys->id[0] != '\0' && keys->secret[0] != '\0') ||
		   token_explain(
			   problem, "profile \"%s\" of \"%s\" lacks aws_access_key_id or aws_secret_access_key",
			   profile, path);
}

/* ---- Keys from STS ---- */

typedef struct StsReply
{
	Keys *keys;
	char error_code[64];
	char text[TOKEN_SIZE]; /* since the last tag */
	size_t length;
} StsReply;

static void
on_start_tag(void *argument, const char *name, const char **attributes)
{
	((StsReply *) argument)->length = 0;
}

static void
on_text(void *argument, const char *text, int length)
{
	StsReply *reply = argument;

	for (int i = 0; i < length && reply->length < sizeof(reply->text) - 1; i++)
		reply->text[reply->length++] = text[i];
}

/* Of an error only the code is kept, because the message may quote what we sent. */
static void
on_end_tag(void *argument, const char *name)
{
	StsReply *reply = argument;
	const char *text;

	reply->text[reply->length] = '\0';
	reply->length = 0;
	text = token_trim(reply->text);
	if (strcmp(name, "AccessKeyId") == 0)
		SET_PART(reply->keys, id, text);
	else if (strcmp(name, "SecretAccessKey") == 0)
		SET_PART(reply->keys, secret, text);
	else if (strcmp(name, "SessionToken") == 0)
		SET_PART(reply->keys, session, text);
	else if (strcmp(name, "Code") == 0 && text[strspn(text, LETTERS)] == '\0')
		(void) snprintf(reply->error_code, sizeof(reply->error_code), ": %.60s", text);
}

static bool
read_sts_reply(const TokenRequest *request, Keys *keys, char problem[MESSAGE_SIZE])
{
	XML_Parser parser = XML_ParserCreate(NULL);
	StsReply reply = {.keys = keys};
	bool is_xml;

	if (parser == NULL)
		return token_explain(problem, "the publisher is out of memory");
	XML_SetUserData(parser, &reply);
	XML_SetElementHandler(parser, on_start_tag, on_end_tag);
	XML_SetCharacterDataHandler(parser, on_text);
	is_xml = XML_Parse(parser, request->reply, (int) request->reply_length, true) == XML_STATUS_OK;
	XML_ParserFree(parser);

	if (request->status != HTTP_OK)
		return token_explain(problem, "STS answers HTTP %ld%s", request->status, reply.error_code);
	return (is_xml && keys->id[0] != '\0' && keys->secret[0] != '\0') ||
		   token_explain(problem, "the reply of STS has no credentials");
}

static bool
keys_from_sts(const AwsSettings *settings, Keys *keys, char problem[MESSAGE_SIZE])
{
	const char *file = choose(settings->web_identity_file, "AWS_WEB_IDENTITY_TOKEN_FILE");
	const char *role = choose(settings->role, "AWS_ROLE_ARN");
	const char *session = choose(NULL, "AWS_ROLE_SESSION_NAME");
	const char *url = choose(settings->sts_url, "AWS_ENDPOINT_URL_STS");
	Token identity;

	/* clang-format off */
	const char *const fields[] = {
		"Action", "AssumeRoleWithWebIdentity",
		"Version", "2011-06-15",
		"RoleArn", role,
		"RoleSessionName", session ? session : SESSION_NAME,
		"WebIdentityToken", identity.text,
		NULL,
	};
	/* clang-format on */
	TokenRequest request = {.server = "STS",
							.url = url,
							.ca_file = settings->ca_file,
							.accept = "Accept: text/xml",
							.fields = fields};

	if (file == NULL || role == NULL || url == NULL)
		return token_explain(problem, "a web identity needs kafka.sasl.aws.%s",
							 file == NULL	? "web.identity.token.file"
							 : role == NULL ? "role.arn"
											: "sts.endpoint.url");
	return token_from_file("the web identity token file", file, &identity, problem) &&
		   token_post(&request, problem) && read_sts_reply(&request, keys, problem);
}

/* ---- Choosing among them ---- */

static bool
keys_from_environment(Keys *keys)
{
	const char *id = choose(NULL, "AWS_ACCESS_KEY_ID");
	const char *secret = choose(NULL, "AWS_SECRET_ACCESS_KEY");
	const char *session = choose(NULL, "AWS_SESSION_TOKEN");

	if (id == NULL || secret == NULL)
		return false;
	SET_PART(keys, id, id);
	SET_PART(keys, secret, secret);
	SET_PART(keys, session, session ? session : "");
	return true;
}

/*
 * Options decide on the source, and otherwise the order is that of AWS's libraries. A source that
 * fails is never replaced by the next, which would log in as somebody else.
 */
static bool
find_keys(const AwsSettings *settings, Keys *keys, int64_t *keep_ms, char problem[MESSAGE_SIZE])
{
	bool wants_file = settings->credentials_file != NULL || settings->profile != NULL;
	bool wants_role = settings->web_identity_file != NULL || settings->role != NULL;
	const char *file = choose(settings->credentials_file, "AWS_SHARED_CREDENTIALS_FILE");
	const char *profile = choose(settings->profile, "AWS_PROFILE");
	const char *home = choose(NULL, "HOME");
	char usual_file[PATH_MAX];

	*keep_ms = LOCAL_KEYS_KEEP_MS;
	if (!wants_file && !wants_role && keys_from_environment(keys))
		return true;
	if (wants_role || (!wants_file && choose(NULL, "AWS_WEB_IDENTITY_TOKEN_FILE") != NULL))
	{
		*keep_ms = STS_KEYS_KEEP_MS;
		return keys_from_sts(settings, keys, problem);
	}
	(void) snprintf(usual_file, sizeof(usual_file), "%s/.aws/credentials", home ? home : "");
	if (file == NULL && access(usual_file, F_OK) != 0)
		return token_explain(problem,
							 "there are no AWS credentials in the kafka.sasl.aws.* options, "
							 "the server's environment or ~/.aws/credentials");
	return keys_from_file(file ? file : usual_file, profile ? profile : "default", keys, problem);
}

/* ---- Signing ---- */

static void
write_hex(const unsigned char digest[SHA256_DIGEST_LENGTH], char hex[HEX_DIGEST_SIZE])
{
	for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
		(void) snprintf(hex + 2 * i, 3, "%02x", digest[i]);
}

static bool
hash_in_hex(const char *text, char hex[HEX_DIGEST_SIZE])
{
	unsigned char digest[SHA256_DIGEST_LENGTH];

	if (SHA256((const unsigned char *) text, strlen(text), digest) == NULL)
		return false;
	write_hex(digest, hex);
	return true;
}

/* Each step's HMAC is the key of the next. The list ends with NULL. */
static bool
sign_steps(const char *secret, const char *const *steps, char hex[HEX_DIGEST_SIZE])
{
	unsigned char key[MESSAGE_SIZE];
	int length = snprintf((char *) key, sizeof(key), "AWS4%s", secret);

	for (; *steps != NULL; steps++)
	{
		unsigned char digest[SHA256_DIGEST_LENGTH];

		if (HMAC(EVP_sha256(), key, length, (const unsigned char *) *steps, strlen(*steps), digest,
				 NULL) == NULL)
			return false;
		memcpy(key, digest, sizeof(digest));
		length = sizeof(digest);
	}
	write_hex(key, hex);
	return true;
}

/* Writes the parameters that are signed, in the order of their names. */
static bool
write_query(const Keys *keys, const char *scope, const char *moment, char *query, size_t size)
{
	char credential[MESSAGE_SIZE];
	char *escaped_credential;
	char *session = curl_easy_escape(NULL, keys->session, 0);
	bool is_written;

	(void) snprintf(credential, sizeof(credential), "%s/%s", keys->id, scope);
	escaped_credential = curl_easy_escape(NULL, credential, 0);
	is_written = session != NULL && escaped_credential != NULL &&
				 snprintf(query, size,
						  "Action=" SERVICE "%%3AConnect&X-Amz-Algorithm=" ALGORITHM
						  "&X-Amz-Credential=%s&X-Amz-Date=%s&X-Amz-Expires=%d%s%s"
						  "&X-Amz-SignedHeaders=host",
						  escaped_credential, moment, TOKEN_LIFE_SECONDS,
						  session[0] != '\0' ? "&X-Amz-Security-Token=" : "", session) < (int) size;
	curl_free(session);
	curl_free(escaped_credential);
	return is_written;
}

/* The text must be short enough. OpenSSL knows only the standard alphabet, with padding. */
static void
encode_base64url(const char *text, Token *token)
{
	(void) EVP_EncodeBlock((unsigned char *) token->text, (const unsigned char *) text,
						   (int) strlen(text));
	token->text[strcspn(token->text, "=")] = '\0';
	for (char *next = token->text; (next = strpbrk(next, "+/")) != NULL;)
		*next = *next == '+' ? '-' : '_';
}

static bool
sign(const Keys *keys, const char *region, Token *token)
{
	time_t now = time(NULL);
	struct tm utc;
	char day[16];
	char moment[32];
	char scope[128];
	char host[128];
	char text[TOKEN_SIZE / 4 * 3 - 4];
	char query[sizeof(text) - MESSAGE_SIZE];
	char hex[HEX_DIGEST_SIZE];
	const char *const steps[] = {day, region, SERVICE, "aws4_request", text, NULL};

	(void) strftime(day, sizeof(day), "%Y%m%d", gmtime_r(&now, &utc));
	(void) strftime(moment, sizeof(moment), "%Y%m%dT%H%M%SZ", &utc);
	(void) snprintf(scope, sizeof(scope), "%s/%s/" SERVICE "/aws4_request", day, region);
	(void) snprintf(host, sizeof(host), "kafka.%s.amazonaws.com", region);
	if (!write_query(keys, scope, moment, query, sizeof(query)) || !hash_in_hex("", hex))
		return false;

	/* The canonical request, whose body is empty; the string to sign; and the signed URL. */
	(void) snprintf(text, sizeof(text), "GET\n/\n%s\nhost:%s\n\nhost\n%s", query, host, hex);
	if (!hash_in_hex(text, hex))
		return false;
	(void) snprintf(text, sizeof(text), ALGORITHM "\n%s\n%s\n%s", moment, scope, hex);
	if (!sign_steps(keys->secret, steps, hex))
		return false;
	(void) snprintf(text, sizeof(text), "https://%s/?%s&X-Amz-Signature=%s&User-Agent=outbox_cdc",
					host, query, hex);

	encode_base64url(text, token);
	token->subject[0] = '\0';
	token->expires_at = ((int64_t) now + TOKEN_LIFE_SECONDS) * 1000;
	return true;
}

bool
msk_iam_token(const AwsSettings *settings, Token *token, char problem[MESSAGE_SIZE])
{
	const char *region = choose(choose(settings->region, "AWS_REGION"), "AWS_DEFAULT_REGION");
	Keys keys = {0};

	/* It goes into the token unescaped, and nothing has checked one from the environment. */
	if (region == NULL || strlen(region) > 64 ||
		region[strspn(region, LOWER_CASE "0123456789-")] != '\0')
		return token_explain(problem, "neither kafka.sasl.aws.region nor the server's AWS_REGION "
									  "names a region");
	if (!find_keys(settings, &keys, &token->keep_ms, problem))
		return false;
	if (keys.is_cut_short)
		return token_explain(problem, "the AWS credentials are too long");
	return sign(&keys, region, token) || token_explain(problem, "could not sign a token for MSK");
}

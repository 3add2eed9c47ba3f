/*
 * token.h
 *		Gets bearer tokens from a file or from an OAuth token endpoint.
 *
 * These functions block, keep no state and never exit, so any thread may call them once the main
 * one has called curl_global_init(). Each returns whether it has succeeded. If not, "problem" says
 * why, and never quotes a token, a secret or a server's own prose.
 */
#ifndef PUBLISHER_TOKEN_H
#define PUBLISHER_TOKEN_H

#include <stdint.h>

#include "publisher/channel.h"

/* A token that lists its user's groups can be long. */
#define TOKEN_SIZE 32768

typedef struct Token
{
	char text[TOKEN_SIZE];
	char subject[128];	/* whom it names, for messages; may be empty */
	int64_t expires_at; /* in the terms of unix_time_ms() */
	int64_t keep_ms;	/* how long to use it before getting another */
} Token;

/* Only those that say so may be NULL. */
typedef struct ClientCredentials
{
	const char *url;
	const char *id;
	const char *secret;
	const char *scope;	 /* or NULL */
	const char *ca_file; /* or NULL for the system's authorities */
} ClientCredentials;

/* Reads a JWT that has not expired. Messages call the file by the name of its option. */
extern bool token_from_file(const char *option, const char *path, Token *token,
							char problem[MESSAGE_SIZE]);

/* Asks for a token with OAuth's client credentials grant. */
extern bool token_from_endpoint(const ClientCredentials *client, Token *token,
								char problem[MESSAGE_SIZE]);

/* ---- For other sources of tokens ---- */

/* A POST of a form. */
typedef struct TokenRequest
{
	const char *server; /* what messages call it */
	const char *url;
	const char *ca_file;	   /* or NULL */
	const char *user;		   /* or NULL */
	const char *password;	   /* if there is a user */
	const char *accept;		   /* the whole header */
	const char *const *fields; /* names and values, and then NULL. A NULL value is left out */

	long status;
	char reply[2 * TOKEN_SIZE];
	size_t reply_length;
} TokenRequest;

/* Succeeds on a reply of any status. */
extern bool token_post(TokenRequest *request, char problem[MESSAGE_SIZE]);

/*
 * Reads a whole file into the buffer. Returns its text without blanks around it, or NULL. Messages
 * have the name, and not the path.
 */
extern char *token_read_file(const char *name, const char *path, char *buffer, size_t size,
							 char problem[MESSAGE_SIZE]);

/* Cuts the blanks off a text's end, and returns what follows those at its start. */
extern char *token_trim(char *text);

/* Writes the problem, and returns false. */
extern bool token_explain(char problem[MESSAGE_SIZE], const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif

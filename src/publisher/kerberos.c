/*
 * kerberos.c
 *		Gets Kerberos tickets from a keytab, into a cache that only this process has.
 *
 * librdkafka would run kinit in a shell for that. It logs in through Cyrus SASL and GSSAPI, which
 * take whatever ticket the default cache holds, so we make ours the default.
 */
#include <krb5.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "publisher/clock.h"
#include "publisher/kerberos.h"

#define CACHE_NAME "MEMORY:outbox_cdc"

/* All that one attempt must free. */
typedef struct Attempt
{
	krb5_context context;
	krb5_keytab keytab;
	krb5_principal principal;
	krb5_ccache cache;
	krb5_get_init_creds_opt *options;
	krb5_creds ticket;
} Attempt;

/* While the cache is empty, GSSAPI would log in with the user's default keytab, if there is one. */
void
kerberos_use_own_cache(void)
{
	if (setenv("KRB5CCNAME", CACHE_NAME, 1) != 0 ||
		setenv("KRB5_CLIENT_KTNAME", "MEMORY:empty", 1) != 0)
		(void) must_allocate(NULL);
}

static krb5_error_code
find_first_principal(Attempt *attempt)
{
	krb5_context context = attempt->context;
	krb5_kt_cursor cursor;
	krb5_keytab_entry entry;
	krb5_error_code error = krb5_kt_start_seq_get(context, attempt->keytab, &cursor);

	if (error != 0)
		return error;
	if ((error = krb5_kt_next_entry(context, attempt->keytab, &entry, &cursor)) == 0)
	{
		error = krb5_copy_principal(context, entry.principal, &attempt->principal);
		(void) krb5_free_keytab_entry_contents(context, &entry);
	}
	(void) krb5_kt_end_seq_get(context, attempt->keytab, &cursor);
	return error;
}

/* The cache keeps its old ticket unless this succeeds. */
static krb5_error_code
log_in(Attempt *attempt, const char *path, const char *principal)
{
	krb5_context context = attempt->context;
	char name[PATH_MAX];
	krb5_error_code error;

	(void) snprintf(name, sizeof(name), "FILE:%s", path);
	error = krb5_kt_resolve(context, name, &attempt->keytab);
	if (error == 0)
		error = principal ? krb5_parse_name(context, principal, &attempt->principal)
						  : find_first_principal(attempt);
	if (error == 0)
		error = krb5_cc_resolve(context, CACHE_NAME, &attempt->cache);
	if (error == 0)
		error = krb5_get_init_creds_opt_alloc(context, &attempt->options);
	if (error == 0)
		error = krb5_get_init_creds_opt_set_out_ccache(context, attempt->options, attempt->cache);
	if (error == 0)
		error = krb5_get_init_creds_keytab(context, &attempt->ticket, attempt->principal,
										   attempt->keytab, 0, NULL, attempt->options);
	return error;
}

static void
free_attempt(Attempt *attempt)
{
	krb5_context context = attempt->context;

	if (context == NULL)
		return;
	krb5_free_cred_contents(context, &attempt->ticket);
	krb5_get_init_creds_opt_free(context, attempt->options);
	krb5_free_principal(context, attempt->principal);
	if (attempt->cache != NULL)
		(void) krb5_cc_close(context, attempt->cache);
	if (attempt->keytab != NULL)
		(void) krb5_kt_close(context, attempt->keytab);
	krb5_free_context(context);
}

/* Each attempt has a new context, so that a change to krb5.conf needs no restart. */
bool
kerberos_get_ticket(const char *keytab, const char *principal, Token *ticket,
					char problem[MESSAGE_SIZE])
{
	Attempt attempt = {0};
	krb5_error_code error = krb5_init_context(&attempt.context);

	if (error == 0)
		error = log_in(&attempt, keytab, principal);
	if (error == 0)
	{
		/* Both times are by the KDC's clock. They are unsigned, so that they last beyond 2038. */
		krb5_ticket_times times = attempt.ticket.times;
		int64_t life_ms = (int64_t) ((uint32_t) times.endtime - (uint32_t) times.authtime) * 1000;

		ticket->text[0] = '\0';
		ticket->expires_at = unix_time_ms() + life_ms;
		ticket->keep_ms = life_ms / 2;
	}
	else
	{
		const char *message = krb5_get_error_message(attempt.context, error);

		token_explain(problem, "could not get a Kerberos ticket with keytab \"%s\": %s", keytab,
					  message);
		krb5_free_error_message(attempt.context, message);
	}
	free_attempt(&attempt);
	return error == 0;
}

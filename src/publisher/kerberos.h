/*
 * kerberos.h
 *		Gets Kerberos tickets from a keytab, into a cache that only this process has.
 */
#ifndef PUBLISHER_KERBEROS_H
#define PUBLISHER_KERBEROS_H

#include "publisher/token.h"

/* This changes the environment, so it must come before any thread is started. */
extern void kerberos_use_own_cache(void);

/*
 * Behaves as the functions of token.h do, but leaves the token's text empty. Without a principal,
 * it takes the keytab's first.
 */
extern bool kerberos_get_ticket(const char *keytab, const char *principal, Token *ticket,
								char problem[MESSAGE_SIZE]);

#endif

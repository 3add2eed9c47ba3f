/*
 * marker.c
 *		Tells markers from the messages in the WAL by a prefix that only this process knows.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "plugin/marker.h"

#define SECRET_BYTES 8

/* Any role can write a message with any prefix, so a fixed one could be forged. */
static char secret_prefix[2 * SECRET_BYTES + 1];

static void
choose_prefix(void)
{
	char secret[SECRET_BYTES];

	if (!pg_strong_random(secret, sizeof(secret)))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate random bytes"));
	(void) hex_encode(secret, sizeof(secret), secret_prefix);
}

void
marker_queue(ReorderBuffer *buffer, TransactionId xid, XLogRecPtr lsn, const Marker *marker)
{
	if (unlikely(secret_prefix[0] == '\0'))
		choose_prefix();
	ReorderBufferQueueMessage(buffer, xid, NULL, lsn, true, secret_prefix, sizeof(Marker),
							  (const char *) marker);
}

const Marker *
marker_from_message(const char *prefix, const char *content)
{
	return secret_prefix[0] != '\0' && strcmp(prefix, secret_prefix) == 0 ? (const Marker *) content
																		  : NULL;
}

Marker *
marker_from_change(const ReorderBufferChange *change)
{
	if (change->action != REORDER_BUFFER_CHANGE_MESSAGE ||
		marker_from_message(change->data.msg.prefix, change->data.msg.message) == NULL)
		return NULL;
	return (Marker *) change->data.msg.message;
}

/*
 * messages.h
 *		What becomes of a logical message.
 */
#ifndef OUTBOX_CDC_MESSAGES_H
#define OUTBOX_CDC_MESSAGES_H

#include "catalog/capture.h"
#include "outbox/message.h"
#include "plugin/router.h"

typedef enum MessageFate
{
	MESSAGE_IGNORED,
	MESSAGE_REJECTED, /* it claims to be an outbox event, and cannot be one */
	MESSAGE_EMITTED,
	MESSAGE_JSON_OUTBOX,
	MESSAGE_FILTERED, /* has no record, but its transaction counts as seen */
	MESSAGE_RAW,
} MessageFate;

typedef struct Messages Messages;

/* Call in a transaction. */
extern Messages *messages_create(const Capture *capture);

/* The xid is invalid for a message that is not transactional; then this needs no transaction. */
extern MessageFate messages_judge(Messages *messages, const Message *message, TransactionId xid);

/* For the message just judged, if its fate is to be published. */
extern void messages_route(Messages *messages, Router *router, const Message *message,
						   MessageFate fate);

#endif

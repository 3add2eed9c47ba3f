/*
 * messages.h
 *		What becomes of a logical message.
 */
#ifndef OUTBOX_CDC_MESSAGES_H
#define OUTBOX_CDC_MESSAGES_H

#include "catalog/capture.h"
#include "outbox/message.h"
#include "plugin/router.h"

typedef enum MessageKind
{
	MESSAGE_IGNORED,
	MESSAGE_REJECTED, /* it claims to be an outbox event, and cannot be one */
	MESSAGE_EMITTED,
	MESSAGE_JSON_OUTBOX,
	MESSAGE_FILTERED, /* has no record, but its transaction counts as seen */
	MESSAGE_RAW,
} MessageKind;

typedef struct Messages Messages;

/* Call in a transaction. */
extern Messages *messages_create(const Capture *capture);

/*
 * The xid is invalid for a message that is not transactional, and then no transaction need be open.
 */
extern MessageKind messages_classify(Messages *messages, const Message *message, TransactionId xid);

/* Routes the message that has just been classified, which must not be ignored or rejected. */
extern void messages_route(Messages *messages, Router *router, const Message *message,
						   MessageKind kind);

#endif

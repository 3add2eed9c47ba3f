/*
 * emit.h
 *		Writes an outbox event to the WAL, for cdc_emit().
 */
#ifndef OUTBOX_CDC_OUTBOX_EMIT_H
#define OUTBOX_CDC_OUTBOX_EMIT_H

#include "outbox/message.h"

/*
 * The caller has set the event's values, except the id, with the payload as jsonb. This fills in
 * the rest, or raises an error if no pipeline would publish the event, or one of them could not.
 */
extern void emit_event(EmittedEvent *event);

#endif

/*
 * subtransaction.h
 *		Running code whose error the caller wants to look at.
 */
#ifndef OUTBOX_CDC_COMMON_SUBTRANSACTION_H
#define OUTBOX_CDC_COMMON_SUBTRANSACTION_H

/* Returns NULL, or a copy of the error in CurrentMemoryContext after the work is rolled back. */
extern ErrorData *subtransaction_catch(void (*work)(void *), void *argument);

#endif

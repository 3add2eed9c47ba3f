/*
 * deadlock.h
 *		Makes a call that changes a pipeline the loser of any deadlock that it is part of.
 */
#ifndef OUTBOX_CDC_COMMANDS_DEADLOCK_H
#define OUTBOX_CDC_COMMANDS_DEADLOCK_H

/* Lasts until CurrentMemoryContext, which is that of the call, is reset. */
extern void yield_in_deadlocks(void);

#endif

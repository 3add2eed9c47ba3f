/*
 * running_writes.h
 *		Stops work that is already under way when the disk reaches its edge.
 */
#ifndef OUTBOX_CDC_HOOKS_RUNNING_WRITES_H
#define OUTBOX_CDC_HOOKS_RUNNING_WRITES_H

extern void running_writes_install(void);

/* To be called as a statement starts, before asking whether writes are refused. */
extern void running_writes_watch(void);

#endif

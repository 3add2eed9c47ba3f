/*
 * blocker.h
 *		The open transaction that holds a slot back.
 */
#ifndef OUTBOX_CDC_MONITOR_BLOCKER_H
#define OUTBOX_CDC_MONITOR_BLOCKER_H

#include "shmem/retention.h"

typedef struct Blocker
{
	pid_t pid; /* 0 for a prepared transaction */
	bool is_old;
	const char *description;
	const char *remedy;
} Blocker;

/* NULL if no transaction pins the slot's restart_lsn or keeps it from being created. */
extern Blocker *blocker_of(const SlotState *slot, const Retention *retention);

#endif

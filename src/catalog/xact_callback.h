/*
 * xact_callback.h
 *		Tells the background workers what a transaction did, when it commits.
 */
#ifndef OUTBOX_CDC_CATALOG_XACT_CALLBACK_H
#define OUTBOX_CDC_CATALOG_XACT_CALLBACK_H

typedef enum Announcement
{
	ANNOUNCE_RESTORED, /* some pipeline has been inserted into the catalog */
	ANNOUNCE_CREATED,  /* and has an uncommitted entry in shared memory, which abort frees */
	ANNOUNCE_CHANGED,
	ANNOUNCE_PAUSED,  /* commit waits a while for the worker to go */
	ANNOUNCE_DROPPED, /* commit waits a while for the slot and the row to go */
} Announcement;

extern void announce_install(void);

/* The id is NULL for ANNOUNCE_RESTORED. */
extern void announce_at_commit(Announcement what, const char *pipeline_id);

#endif

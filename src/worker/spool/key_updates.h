/*
 * key_updates.h
 *		Makes a table stale if a spooled update may have moved a row behind its snapshot.
 */
#ifndef OUTBOX_CDC_WORKER_SPOOL_KEY_UPDATES_H
#define OUTBOX_CDC_WORKER_SPOOL_KEY_UPDATES_H

#include "plugin/router.h"

/* Call it before decoding begins. It runs a transaction of its own. The sink takes the reports. */
extern void key_updates_start(RecordSink *sink);

/* A spooler's ChangeWatcher. It may wait for the manager. */
extern void key_updates_note(Relation table, const Change *change);

#endif

/*
 * key_drift.h
 *		Reports the changes after which a table's keys may not be those of its rows.
 */
#ifndef OUTBOX_CDC_PLUGIN_KEY_DRIFT_H
#define OUTBOX_CDC_PLUGIN_KEY_DRIFT_H

#include "plugin/recurring_drift.h"
#include "plugin/relation_cache.h"

/* Call for an update or a delete that is to be published, if the WAL may lack its old key. */
extern void key_drift_note_unlogged(RecurringDrift *drift, Relation relation, CachedRelation *entry,
									XLogRecPtr commit_end);

/* Call at each commit. */
extern void key_drift_end_transaction(RecurringDrift *drift, KeyHolders *holders,
									  XLogRecPtr commit_end);

#endif

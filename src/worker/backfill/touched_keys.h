/*
 * touched_keys.h
 *		Remembers which keys of one table have been given a row since a comparison last looked.
 *
 * A comparison finds keys that have no row, and has them deleted some time later. One that has got
 * a row meanwhile must stay, and only the worker can know that at the moment of the deletion.
 */
#ifndef OUTBOX_CDC_WORKER_BACKFILL_TOUCHED_KEYS_H
#define OUTBOX_CDC_WORKER_BACKFILL_TOUCHED_KEYS_H

#include "common/record.h"

/* The table, as its records name it; or invalid. */
extern Oid touched_keys_table;

/* Each does nothing if that table's keys are already, or are not, being remembered. */
extern void touched_keys_begin(Oid table);
extern void touched_keys_end(Oid table);

extern void touched_keys_add(Bytes key);

/* Call this for every record that is enqueued. */
static inline void
touched_keys_note(const Record *record)
{
	if (unlikely(OidIsValid(touched_keys_table)) && record_table(record) == touched_keys_table &&
		record->key.data != NULL && record->value.data != NULL && record->op != 'd')
		touched_keys_add(record->key);
}

/* May be true for a key that was not added, but seldom. */
extern bool touched_keys_have(Bytes key);

/* Whether so many keys were added that some such answer may really have been wrong. */
extern bool touched_keys_may_have_erred(void);

#endif

/*
 * key_updates.h
 *		Rows that have moved to another key during a snapshot, and must be read there.
 */
#ifndef OUTBOX_CDC_WORKER_BACKFILL_KEY_UPDATES_H
#define OUTBOX_CDC_WORKER_BACKFILL_KEY_UPDATES_H

#include "plugin/router.h"

typedef struct Moves
{
	List *list; /* oldest first; each stays until Kafka has its row */
	int asked;	/* how many at the front the reader has answered for */
	size_t bytes;
} Moves;

/* Whether an update takes a row to another place in the scan, with values that its event lacks. */
extern bool change_is_incomplete_move(Relation table, const Change *change);

/* The stream has got to the position. Returns false if there are too many to keep. */
extern bool moves_add(Moves *moves, Relation table, const Change *change, WalPosition position);

/* Whether the change may be to a row that is in the list. */
extern bool moves_may_include(const Moves *moves, Relation table, const Change *change);

/* The next keys to ask for, as REQUEST_KEYS has them. */
extern Bytes moves_next_keys(const Moves *moves, int *count);

/* Removes some from the front. */
extern void moves_forget(Moves *moves, int count);

/* Where the stream was before the oldest. NULL if there is none. */
extern const WalPosition *moves_since(const Moves *moves);

#endif

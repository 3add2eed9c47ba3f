/*
 * backfill.h
 *		A snapshot job as its worker follows it: what has been read, put, acknowledged and stored.
 */
#ifndef OUTBOX_CDC_WORKER_BACKFILL_BACKFILL_H
#define OUTBOX_CDC_WORKER_BACKFILL_BACKFILL_H

#include "worker/backfill/chunk.h"
#include "worker/backfill/key_updates.h"
#include "worker/position/delivery.h"

typedef struct Backfill
{
	SnapshotJob *job; /* with the state and the cursor that are to be stored */
	bool unsaved;
	Instant save_at;

	SnapshotCursor next; /* where reading goes on */
	SnapshotCursor put;	 /* after the rows that have been put; has no part once it is stored */
	bool part_is_read;
	bool part_has_pass;
	List *held;			/* chunks that have yet to be put, oldest first */
	int unacknowledged; /* chunks that have been */
	uint64 attempt;		/* grows when what has been read of the part is given up */

	/* While a pass has rows that have not been put: its snapshot. */
	Chunk *pass;
	bool pass_is_partly_put;

	Moves moves;
	WalPosition rescan_since; /* unless 0, it stands for moves until the cursor is stored */

	Instant not_before;
	Instant busy_since; /* or 0 */
	Instant began;		/* or 0; the rate counts from here */
	int64 read_when_began;
} Backfill;

/* The unfinished jobs, in order, and those that have a part or something to store. */
extern List *backfills;
extern List *backfills_under_way;

extern void backfill_add(SnapshotJob *job);
extern void backfill_remove(Backfill *backfill);

/* For a job that has nothing held, unacknowledged or moved. An invalid part ends it. */
extern void backfill_enter_part(Backfill *backfill, const SnapshotCursor *cursor);

/* These take over the chunk. */
extern void backfill_hold_rows(Backfill *backfill, Chunk *chunk, Bytes message);
extern void backfill_hold_moved(Backfill *backfill, Chunk *chunk);

/* For when the reader has ended a pass early. No change waits for its rows any longer. */
extern void backfill_lose_pass(Backfill *backfill);

/* Puts the oldest chunk that is held. Waits for standbys to have what it shows. */
extern void backfill_put_chunk(Backfill *backfill);

/* Moves cursors past what Kafka has acknowledged. Returns how many bytes it has yet to. */
extern size_t backfill_note_acknowledgements(void);

/* The catalog has the job's cursor. */
extern void backfill_note_saved(Backfill *backfill);

/* Whether any "put" cursor has changed since the last call. */
extern bool backfill_take_news_of_cursors(void);

extern SnapshotBoundary backfill_boundary_state(void);

/* What is partly put no longer counts as such. */
extern void backfill_allow_repeats(void);

/* Has the part read again from its start. */
extern void backfill_rescan(Backfill *backfill);

/* The error is for JOB_FAILED. */
extern void backfill_stop(Backfill *backfill, JobState state, const char *error);

/* The slot must not pass this, as only a replay would bring moves back. NULL if it may go on. */
extern const WalPosition *backfill_slot_limit(void);

#endif

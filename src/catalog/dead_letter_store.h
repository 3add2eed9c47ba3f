/*
 * dead_letter_store.h
 *		A dead letter, in the catalog and on its way there.
 */
#ifndef OUTBOX_CDC_CATALOG_DEAD_LETTER_STORE_H
#define OUTBOX_CDC_CATALOG_DEAD_LETTER_STORE_H

#include "catalog/pipeline.h"
#include "common/event_id.h"
#include "common/record.h"

/*
 * Refusals come late, so letters are not stored in the order of their events. That order is by this
 * and then by id, which puts the rows of snapshots first.
 */
#define LETTER_PLACE "CASE WHEN commit_lsn = '0/0' THEN '' ELSE event_id END"

/* All zeros precedes every letter. */
typedef struct LetterCursor
{
	char place[EVENT_ID_LENGTH + 1];
	int64 id;
} LetterCursor;

/* The record points into its letter, which therefore cannot be copied. */
typedef struct Letter
{
	int64 id; /* these two are set once it is in the catalog */
	const char *event_id;
	uint32 epoch;
	const char *error;
	Record record; /* perhaps as in plugin/unencodable.h */
	Topic topic;
	RecordSource source;
	RecordSchema schemas[2];
} Letter;

/* The pipeline's one scratch file. Reading gives NULL if there is none. */
extern void letter_write_file(const Pipeline *pipeline, const Record *record, const char *error);
extern Letter *letter_read_file(const Pipeline *pipeline);

/* Does nothing if its event has, or has had, a letter. */
extern void letter_insert(const Pipeline *pipeline, const Letter *letter);

/* The ids of the events with a letter that a worker may come upon. */
extern List *letter_ids_ahead(const Pipeline *pipeline);

/* Those that are held or queued. */
extern int64 letter_count(const Pipeline *pipeline);

/* Moves the cursor to it. NULL if there is none. */
extern Letter *letter_next_queued(const Pipeline *pipeline, LetterCursor *cursor);

/* These change only letters that are still queued. The second takes an array's text. */
extern void letter_hold_again(const Pipeline *pipeline, const char *event_id, const char *error);
extern void letter_close_sent(const Pipeline *pipeline, const char *event_ids);

/* Returns its error, or NULL if there is no such letter. */
extern const char *letter_close(const Pipeline *pipeline, const char *event_id);

/* Of every pipeline: the closed letters whose events cannot come again. */
extern void letter_forget_closed(void);

#endif

/*
 * dead_letter_store.h
 *		Reads and writes outbox_cdc.dead_letter.
 */
#ifndef OUTBOX_CDC_CATALOG_DEAD_LETTER_STORE_H
#define OUTBOX_CDC_CATALOG_DEAD_LETTER_STORE_H

#include "catalog/pipeline.h"
#include "common/event_id.h"
#include "common/record.h"

/* A place in the order in which dead letters are sent. All zeros precedes every one. */
typedef struct DeadLetterCursor
{
	char place[EVENT_ID_LENGTH + 1];
	int64 id;
} DeadLetterCursor;

/* The record points into this struct, which therefore cannot be copied. */
typedef struct DeadLetter
{
	int64 id;
	const char *event_id;
	uint32 epoch;
	bool predates_filter; /* its table has been given another row filter since */
	Record record;		  /* its op is OP_UNENCODED or 0 */
	Topic topic;
	RecordSource source;
	RecordSchema key_schema;
	RecordSchema value_schema;
} DeadLetter;

/*
 * A worker can run no SQL, so it writes a new dead letter to the pipeline's scratch file, and the
 * manager inserts that. The insert does nothing if the event has, or has had, a dead letter.
 */
extern void dead_letter_write_file(const Pipeline *pipeline, const Record *record,
								   const char *error);
extern void dead_letter_insert_file(const Pipeline *pipeline);

/* The ids of the events that have a dead letter, and that a worker may decode or read again. */
extern List *dead_letter_ids_ahead(const Pipeline *pipeline);

/* Notes a table's new row filter in its dead letters, and in those of its ancestors. */
extern void dead_letter_note_filter(const Pipeline *pipeline, Oid table);

/* How many are held or queued. */
extern int64 dead_letter_count(const Pipeline *pipeline);

/* These return CatalogRows for cdc_dead_letters() and cdc_dead_letter(). */
extern List *dead_letter_list(const Pipeline *pipeline);
extern List *dead_letter_contents(const Pipeline *pipeline, const char *event_id);

/* Queues one to be sent again, or all if the id is NULL. Returns how many. */
extern int64 dead_letter_queue(const Pipeline *pipeline, const char *event_id);

/* Returns the first that is queued after the cursor, and moves the cursor there; or NULL. */
extern DeadLetter *dead_letter_next_queued(const Pipeline *pipeline, DeadLetterCursor *cursor);

/* These change only dead letters that are still queued. The second takes the text of an array. */
extern void dead_letter_hold_again(const Pipeline *pipeline, const char *event_id,
								   const char *error);
extern void dead_letter_close_sent(const Pipeline *pipeline, const char *event_ids);

/* Closes one unsent, and finds its table. Returns its error, or NULL if there is no such letter. */
extern const char *dead_letter_close(const Pipeline *pipeline, const char *event_id, Oid *table);

/* Deletes the closed dead letters of all pipelines whose events cannot come again. */
extern void dead_letter_forget_closed(void);

#endif

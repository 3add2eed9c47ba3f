/*
 * dead_letter.c
 *		Takes the records that are to be dead letters out of the stream.
 *
 * The manager stores each letter, while the worker waits in the record's place.
 */
#include "postgres.h"

#include <unistd.h>

#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "catalog/dead_letter_store.h"
#include "common/event_id.h"
#include "common/scratch_file.h"
#include "common/wal.h"
#include "plugin/unencodable.h"
#include "worker/core/commit_gate.h"
#include "worker/core/handoff.h"
#include "worker/errors/dead_letter.h"
#include "worker/errors/rejection_cache.h"

static const Pipeline *running;
static bool sets_aside;
static const char *letter_path;
static MemoryContext scratch;

/*
 * Events that come again are not sent even if Kafka would now take them: that is for cdc_resend().
 */
static HTAB *earlier_letters = NULL;
static XLogRecPtr earlier_letters_stored_by;

static void
remove_letter_file(int code, Datum unused)
{
	(void) unlink(letter_path);
}

void
dead_letter_start(const Pipeline *pipeline, const Options *options)
{
	HASHCTL layout = {.keysize = sizeof(EventPosition), .entrysize = sizeof(EventPosition)};
	MemoryContext previous;
	List *ids;
	ListCell *cell;

	running = pipeline;
	sets_aside = options->errors_policy == ERRORS_DEAD_LETTER;
	letter_path = scratch_path(pipeline->id, SCRATCH_LETTER);
	remove_letter_file(0, (Datum) 0);
	on_shmem_exit(remove_letter_file, (Datum) 0);
	scratch = AllocSetContextCreate(TopMemoryContext, "outbox_cdc letter", ALLOCSET_SMALL_SIZES);

	previous = MemoryContextSwitchTo(scratch);
	ids = letter_ids_ahead(pipeline);
	earlier_letters_stored_by = wal_flushed_end();
	if (ids != NIL)
		earlier_letters =
			hash_create("outbox_cdc letters", list_length(ids), &layout, HASH_ELEM | HASH_BLOBS);
	foreach (cell, ids)
	{
		EventPosition event = event_id_position(lfirst(cell));

		(void) hash_search(earlier_letters, &event, HASH_ENTER, NULL);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextReset(scratch);
}

/* Returns whether the record is to be a letter. One that is too large goes on, and is refused. */
static bool
write_if_poison(const Record *record)
{
	const Bytes *own_error = &record->headers[UNENCODED_ERROR].value;
	const char *error = record->op == OP_UNENCODED ? pnstrdup(own_error->data, own_error->length)
												   : ruling_against(record);

	if (error == NULL || record_size(record) > DEAD_LETTER_MAX_SIZE)
		return false;
	letter_write_file(running, record, error);
	return true;
}

/* A change that could not be encoded has one letter, though a repair may now give it records. */
static bool
has_earlier_letter(EventPosition event)
{
	EventPosition whole = {event.commit_lsn,
						   event_ordinal(event_change_number(event.ordinal), PART_UNENCODED)};

	return hash_search(earlier_letters, &event, HASH_FIND, NULL) != NULL ||
		   (event_part(event.ordinal) != PART_SCHEMA_CHANGE &&
			hash_search(earlier_letters, &whole, HASH_FIND, NULL) != NULL);
}

bool
dead_letter_takes(const Record *record)
{
	MemoryContext previous;
	bool is_poison;

	if (unlikely(earlier_letters != NULL) && has_earlier_letter(record->event))
	{
		commit_gate_wait(InvalidTransactionId, earlier_letters_stored_by);
		return true;
	}
	if (likely(!sets_aside))
		return false;

	previous = MemoryContextSwitchTo(scratch);
	is_poison = write_if_poison(record);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(scratch);
	if (!is_poison)
		return false;
	handoff_letter();
	remove_letter_file(0, (Datum) 0);
	return true;
}

/*
 * outdated.c
 *		Keeps spooled records from showing what has been hidden since they were encoded.
 *
 * Options apply to every change that is not delivered yet, but a finished record cannot be encoded
 * again. So the pipeline stops before it, until the change is undone or the table's records are
 * given up. Changes to a publication, and DDL, apply only from their place in the WAL, and so never
 * make a record outdated.
 *
 * The catalog is asked once for each table and revision, and only if it has anything to say.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/lsyscache.h"

#include "catalog/spool_changes.h"
#include "route/hiding.h"
#include "shmem/process.h"
#include "worker/core/state.h"
#include "worker/errors/poison.h"
#include "worker/position/delivery.h"
#include "worker/spool/outdated.h"

/* What is known of a table's records in the segments of one revision. */
typedef struct Verdict
{
	Oid table;
	bool is_omitted;
	bool is_current; /* false until an encoded record has been checked */
} Verdict;

typedef struct Check
{
	const Record *record;
	const NewlyHidden *shown; /* or NULL */
} Check;

static int64 revision = -1;
static HTAB *verdicts = NULL; /* NULL if nothing has changed since that revision */

static void
look_for_changes(void *unused)
{
	HASHCTL layout = {.keysize = sizeof(Oid), .entrysize = sizeof(Verdict)};

	if (spool_changes_exist(MyWorker.pipeline, revision))
		verdicts = hash_create("outbox_cdc outdated tables", 64, &layout, HASH_ELEM | HASH_BLOBS);
}

void
outdated_begin_segment(const Segment *segment)
{
	if (segment->revision == revision)
		return;
	revision = segment->revision;
	hash_destroy(verdicts);
	verdicts = NULL;
	process_run_transaction(look_for_changes, NULL);
}

static void
look_for_omission(void *argument)
{
	Verdict *verdict = argument;

	verdict->is_omitted = spool_omission_covers(MyWorker.pipeline, verdict->table, revision);
}

static void
raise_outdated(void *argument)
{
	const Check *check = argument;
	const NewlyHidden *hidden = check->shown;
	const char *name = MyWorker.pipeline->name;
	bool exists = get_rel_name(hidden->table) != NULL;
	const char *what =
		exists ? psprintf("table %s", qualified_table_name(hidden->table)) : "a dropped table";

	if (hidden->column != NULL)
		what = psprintf("column \"%s\" of %s", hidden->column, what);
	else if (hidden->before != NULL)
		what = psprintf("a part of the rows of %s", what);
	poison_blame_table(record_table(check->record));
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errreason(REASON_SPOOL_OUTDATED),
		OidIsValid(hidden->table)
			? errmsg("the spool has records that were encoded before %s was hidden as it is now",
					 what)
			: errmsg("the spool has records of a dropped table, which were encoded before the "
					 "options that hide columns and tables were changed"),
		errhint("%sTo leave them out and record the gap: SELECT cdc_resolve('%s', "
				"'accept_gap'). To send all of the table's rows again too: SELECT "
				"cdc_resolve('%s', 'resnapshot').",
				OidIsValid(hidden->table) && !exists ? ""
				: hidden->column == NULL
					? "To send them as they are, undo the change. "
					: "To send them as they are, undo the change and call cdc_unhide() for the "
					  "column. ",
				name, name));
}

static void
look_for_shown(void *argument)
{
	Check *check = argument;
	const Record *record = check->record;
	List *changes = newly_hidden_since(MyWorker.pipeline, record_table(record), revision);
	ListCell *cell;

	foreach (cell, changes)
	{
		const NewlyHidden *hidden = lfirst(cell);
		bool has_column = XLogRecPtrIsInvalid(hidden->dropped_at) ||
						  record->event.commit_lsn < hidden->dropped_at;

		if (has_column && !hiding_is_undone(MyWorker.pipeline, hidden))
		{
			check->shown = hidden;
			return;
		}
	}
}

static void
require_current(const Record *record)
{
	Check check = {record};

	process_run_transaction(look_for_shown, &check);
	if (check.shown == NULL)
		return;
	delivery_complete();
	process_run_transaction(raise_outdated, &check);
}

bool
outdated_omits(const Record *record)
{
	Oid table = record_table(record);
	Verdict *verdict;
	bool found;

	if (likely(verdicts == NULL) || !OidIsValid(table))
		return false;
	verdict = hash_search(verdicts, &table, HASH_ENTER, &found);
	if (!found)
	{
		*verdict = (Verdict){table};
		process_run_transaction(look_for_omission, verdict);
	}

	/* An unencoded record gets the present options. */
	if (!verdict->is_omitted && !verdict->is_current && record->op != OP_UNENCODED)
	{
		require_current(record);
		verdict->is_current = true;
	}
	return verdict->is_omitted;
}

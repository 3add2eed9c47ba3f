/*
 * conditions.c
 *		Gathers what the pipelines of an outbox table demand of its rows.
 *
 * Each pipeline must have a receipt for the row's transaction, or have sent the row in a snapshot.
 * A receipt is not enough where a transaction may have had only some of its rows sent: one that
 * began before the table was captured or before a gap ended, or that had an event skipped.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "outbox/cleanup/conditions.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/capture.h"
#include "catalog/progress.h"
#include "catalog/publication.h"
#include "catalog/query.h"
#include "common/xid.h"
#include "outbox/cleanup/conditions.h"

/*
 * Finds the column by which outbox.retention measures a row's age.
 */

#define USUAL_AGE_COLUMN "created_at"

const char *
retention_age_column(Oid table, const Options *options)
{
	const OutboxOptions *outbox = &options->outbox;
	const char *name = outbox->age_column ? outbox->age_column : outbox->timestamp_column;
	AttrNumber number;
	Oid type;

	if (outbox->retention == NO_DURATION || outbox->retention == 0)
		return NULL;
	if (name == NULL)
		name = USUAL_AGE_COLUMN;
	number = get_attnum(table, name);
	type = number > 0 ? getBaseType(get_atttype(table, number)) : InvalidOid;
	if (type != TIMESTAMPTZOID && type != TIMESTAMPOID)
		ereport(
			ERROR, errcode(number > 0 ? ERRCODE_DATATYPE_MISMATCH : ERRCODE_UNDEFINED_COLUMN),
			errmsg("table %s has no timestamp column \"%s\"", qualified_table_name(table), name),
			errdetail("An outbox.retention above zero needs one to tell a row's age."),
			errhint("Add it as timestamptz DEFAULT now(), name another in "
					"outbox.retention.field, or set outbox.retention to 0."));
	return name;
}

/* If so, the table may have been out of it for a while, without the pipeline being changed. */
static bool
publication_changed_since(Oid publication, Oid table, uint64 xid)
{
	Datum key = ObjectIdGetDatum(publication);

	return catalog_row_written_since(SearchSysCache1(PUBLICATIONOID, key), xid) ||
		   catalog_row_written_since(
			   SearchSysCache2(PUBLICATIONRELMAP, ObjectIdGetDatum(table), key), xid) ||
		   catalog_row_written_since(SearchSysCache2(PUBLICATIONNAMESPACEMAP,
													 ObjectIdGetDatum(get_rel_namespace(table)),
													 key),
									 xid);
}

static void
add_skipped_events(OutboxTerms *terms, const Pipeline *pipeline)
{
	List *rows = catalog_run("SELECT row_xid FROM outbox_cdc.skipped_event"
							 " WHERE pipeline = $1::uuid AND row_xid IS NOT NULL",
							 pipeline->id);
	ListCell *cell;

	/* An xid fits where an OID does, and not every release has lists of xids. */
	foreach (cell, rows)
		terms->skipped_xids = lappend_oid(terms->skipped_xids, atooid(((char **) lfirst(cell))[0]));
}

/* Each partition may have a filter of its own. */
static bool
filters_rows(TableSelection *selection, Oid table)
{
	ListCell *cell;

	(void) publication_freeze(selection);
	foreach (cell, selection->filters)
	{
		const PublicationFilter *filter = lfirst(cell);

		if (filter->rows != NULL &&
			(filter->table == table || list_member_oid(table_ancestors(filter->table), table)))
			return true;
	}
	return false;
}

/* It passes for detached already, but its earlier rows are noted only at the end. */
static bool
is_being_detached(Oid table, List *ancestors)
{
	return get_rel_relispartition(ancestors ? llast_oid(ancestors) : table);
}

/* The Deliverer's snapshot_end. It is 0 if no snapshot has read the table since capture began. */
static uint64
snapshot_end(const Pipeline *pipeline, Oid table, const char *captured_from)
{
	List *rows = catalog_run(
		"SELECT coalesce(max(greatest(streamed_from, oldest_running)), '0')"
		"  FROM outbox_cdc.snapshot JOIN outbox_cdc.snapshot_cursor c ON c.snapshot = id"
		" WHERE pipeline = $1::uuid AND tbl = $2::oid::regclass AND state = 'done'"
		"   AND condition IS NULL AND streamed_from >= $3::xid8",
		pipeline->id, psprintf("%u", table), captured_from);

	return strtou64(((char **) linitial(rows))[0], NULL, 10);
}

/* Returns false if the pipeline is not in a position to vouch for any row. */
static bool
add_pipeline(OutboxTerms *terms, const Pipeline *pipeline, Oid table, const char *captured_from)
{
	const Capture *capture = capture_for_table(pipeline, table);
	const Options *options = capture_table_options(capture, table);
	TableSelection *selection = capture_selection(capture);
	List *ancestors = table_ancestors(table);
	AgeLimit *limit = palloc(sizeof(AgeLimit));
	Deliverer *deliverer = palloc(sizeof(Deliverer));

	if (captured_from == NULL || selection == NULL ||
		publication_coverage(selection, table, ancestors).topmost != table ||
		is_being_detached(table, ancestors) || filters_rows(selection, table) ||
		!(capture_operations(capture, selection, table) & OPERATION_INSERT))
		return false;

	/* Others may have written until that change committed, which is only known to be before now. */
	if (publication_changed_since(selection->publication, table, strtou64(captured_from, NULL, 10)))
	{
		progress_note_break_in_capture(pipeline, table);
		return false;
	}

	*deliverer = (Deliverer){pipeline->id, snapshot_end(pipeline, table, captured_from)};
	terms->deliverers = lappend(terms->deliverers, deliverer);
	terms->retention = Max(terms->retention, options->outbox.retention);
	if (deliverer->snapshot_end == 0)
		terms->captured_from = Max(terms->captured_from, strtou64(captured_from, NULL, 10));
	add_skipped_events(terms, pipeline);
	*limit = (AgeLimit){retention_age_column(table, options), options->outbox.retention};
	if (limit->column != NULL)
		terms->age_limits = lappend(terms->age_limits, limit);
	return true;
}

static bool
gather(Oid table, OutboxTerms *terms)
{
	List *pipelines = pipeline_list();
	List *uses;
	ListCell *cell;

	*terms = (OutboxTerms){.retention = NO_DURATION};
	LockRelationOid(table, AccessShareLock);
	if (get_rel_name(table) == NULL)
		return false;

	uses = catalog_run("SELECT pipeline, captured_from FROM outbox_cdc.table_options"
					   " WHERE tbl = $1::oid::regclass AND is_outbox AND removed_at IS NULL",
					   psprintf("%u", table));
	foreach (cell, uses)
	{
		char **use = lfirst(cell);
		const Pipeline *pipeline = pipeline_with_id(pipelines, use[0]);

		if (pipeline != NULL && pipeline->goal == GOAL_FINISHED)
			continue;
		if (pipeline == NULL || !add_pipeline(terms, pipeline, table, use[1]))
			return false;
	}
	return terms->retention != NO_DURATION;
}

static OutboxTerms
copy_terms(const OutboxTerms *terms)
{
	OutboxTerms copy = {.retention = terms->retention,
						.captured_from = terms->captured_from,
						.skipped_xids = list_copy(terms->skipped_xids)};
	ListCell *cell;

	foreach (cell, terms->deliverers)
	{
		const Deliverer *original = lfirst(cell);
		Deliverer *deliverer = palloc(sizeof(Deliverer));

		*deliverer = (Deliverer){pstrdup(original->pipeline_id), original->snapshot_end};
		copy.deliverers = lappend(copy.deliverers, deliverer);
	}
	foreach (cell, terms->age_limits)
	{
		const AgeLimit *original = lfirst(cell);
		AgeLimit *limit = palloc(sizeof(AgeLimit));

		*limit = (AgeLimit){pstrdup(original->column), original->retention};
		copy.age_limits = lappend(copy.age_limits, limit);
	}
	return copy;
}

/* The terms are kept for as long as Kafka is away, so what they were read from is let go. */
bool
outbox_terms_read(Oid table, OutboxTerms *terms)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc terms", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	OutboxTerms gathered;
	bool may_delete = gather(table, &gathered);

	MemoryContextSwitchTo(previous);
	*terms = copy_terms(&gathered);
	MemoryContextDelete(scratch);
	return may_delete;
}

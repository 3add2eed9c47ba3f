/*
 * conditions.c
 *		Gathers the conditions that a row of an outbox table must meet before it may be deleted.
 *
 * Each pipeline must have a receipt for the row's transaction, or have sent the row in a snapshot.
 * A receipt is not enough where only some of a transaction's rows may have been sent: if it began
 * before the table was captured or before a gap ended, or if one of its events was skipped.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/capture.h"
#include "catalog/progress.h"
#include "catalog/publication.h"
#include "catalog/snapshot_job.h"
#include "catalog/table_options.h"
#include "common/transaction.h"
#include "outbox/cleanup/conditions.h"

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

/*
 * If the publication has changed, the table may have been out of it for a while, with no change to
 * the pipeline.
 */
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

/* Whether a row filter may have kept rows back. Each partition can have a filter of its own. */
static bool
filters_rows(const Capture *capture, TableSelection *selection, Oid table)
{
	ListCell *cell;

	foreach (cell, capture->tables_with_options)
		if (capture_row_filter_text(capture, selection, lfirst_oid(cell)) != NULL)
			return true;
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

/*
 * A partition that is being detached concurrently has no ancestors any more. But its earlier rows
 * are noted as uncaptured only when the detaching is complete.
 */
static bool
is_being_detached(Oid table, List *ancestors)
{
	return get_rel_relispartition(ancestors ? llast_oid(ancestors) : table);
}

/* Adds one pipeline's conditions. Returns false if it cannot show that any row was delivered. */
static bool
add_pipeline(CleanupConditions *conditions, const Pipeline *pipeline, Oid table,
			 uint64 captured_from)
{
	const Capture *capture = capture_for_trees(pipeline, list_make1_oid(table));
	const Options *options = capture_table_options(capture, table);
	TableSelection *selection = capture_selection(capture);
	List *ancestors = table_ancestors(table);
	AgeLimit *limit = palloc(sizeof(AgeLimit));
	PipelineEvidence *evidence = palloc(sizeof(PipelineEvidence));

	if (captured_from == 0 || selection == NULL ||
		publication_coverage(selection, table, ancestors).topmost != table ||
		is_being_detached(table, ancestors) || filters_rows(capture, selection, table) ||
		!(capture_operations(capture, selection, table) & OPERATION_INSERT))
		return false;

	/*
	 * Other sessions may have written rows until that change committed. All that is known of its
	 * commit is that it was before now.
	 */
	if (publication_changed_since(selection->publication, table, captured_from))
	{
		table_options_break_capture(pipeline, table);
		return false;
	}

	*evidence = (PipelineEvidence){pipeline->id,
								   snapshot_job_covered_before(pipeline, table, captured_from)};
	conditions->evidence = lappend(conditions->evidence, evidence);
	conditions->retention = Max(conditions->retention, options->outbox.retention);
	conditions->children_captured_from = Max(conditions->children_captured_from, captured_from);
	if (evidence->snapshot_end == 0)
		conditions->captured_from = Max(conditions->captured_from, captured_from);
	conditions->skipped_xids =
		list_concat(conditions->skipped_xids, skipped_event_row_xids(pipeline));
	*limit = (AgeLimit){retention_age_column(table, options), options->outbox.retention};
	if (limit->column != NULL)
		conditions->age_limits = lappend(conditions->age_limits, limit);
	return true;
}

/* Whether some pipeline sends the table's rows as those of an outbox that it inherits from. */
static bool
is_child_in_other_outbox(List *pipelines, Oid table)
{
	List *ancestors = get_rel_relispartition(table) ? NIL : table_ancestors(table);
	ListCell *ancestor;
	ListCell *cell;

	foreach (ancestor, ancestors)
	{
		List *uses = table_options_of_outbox(lfirst_oid(ancestor));

		foreach (cell, uses)
		{
			const Pipeline *pipeline =
				pipeline_with_id(pipelines, ((const TableOptions *) lfirst(cell))->pipeline_id);
			const TableSelection *selection =
				pipeline ? capture_selection(capture_for_table(pipeline, table)) : NULL;

			if (selection == NULL || publication_topmost(selection, table) == lfirst_oid(ancestor))
				return true;
		}
	}
	return false;
}

static bool
gather(Oid table, CleanupConditions *conditions)
{
	List *pipelines = pipeline_list();
	List *uses;
	ListCell *cell;

	*conditions = (CleanupConditions){.retention = NO_DURATION};
	LockRelationOid(table, AccessShareLock);
	if (get_rel_name(table) == NULL || is_child_in_other_outbox(pipelines, table))
		return false;

	uses = table_options_of_outbox(table);
	foreach (cell, uses)
	{
		const TableOptions *use = lfirst(cell);
		const Pipeline *pipeline = pipeline_with_id(pipelines, use->pipeline_id);

		if (pipeline != NULL && pipeline->goal == GOAL_FINISHED)
			continue;
		if (pipeline == NULL || !add_pipeline(conditions, pipeline, table, use->captured_from))
			return false;
	}
	return conditions->retention != NO_DURATION;
}

static CleanupConditions
copy_conditions(const CleanupConditions *conditions)
{
	CleanupConditions copy = {.retention = conditions->retention,
							  .captured_from = conditions->captured_from,
							  .children_captured_from = conditions->children_captured_from,
							  .skipped_xids = list_copy(conditions->skipped_xids)};
	ListCell *cell;

	foreach (cell, conditions->evidence)
	{
		const PipelineEvidence *original = lfirst(cell);
		PipelineEvidence *evidence = palloc(sizeof(PipelineEvidence));

		*evidence = (PipelineEvidence){pstrdup(original->pipeline_id), original->snapshot_end};
		copy.evidence = lappend(copy.evidence, evidence);
	}
	foreach (cell, conditions->age_limits)
	{
		const AgeLimit *original = lfirst(cell);
		AgeLimit *limit = palloc(sizeof(AgeLimit));

		*limit = (AgeLimit){pstrdup(original->column), original->retention};
		copy.age_limits = lappend(copy.age_limits, limit);
	}
	return copy;
}

/* The conditions are kept for as long as Kafka is away, so the memory of reading them is freed. */
bool
cleanup_conditions_read(Oid table, CleanupConditions *conditions)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc conditions",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	CleanupConditions gathered;
	bool may_delete = gather(table, &gathered);

	MemoryContextSwitchTo(previous);
	*conditions = copy_conditions(&gathered);
	MemoryContextDelete(scratch);
	return may_delete;
}

/*
 * upgraded_keys.c
 *		Brings a pipeline that version 0.1 has made under today's rules for keys and children.
 *
 * Version 0.1 chose some keys that rows could share, and captured a child only as a table in its
 * own right. Both functions act until the pipeline's first worker has set names_checked, which it
 * does in the transaction that stores the drift.
 */
#include "postgres.h"

#include "access/relation.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

#include "catalog/problem.h"
#include "common/wal.h"
#include "plugin/table_key.h"
#include "plugin/upgraded_keys.h"

#define CHILDREN_OPTION "table.include.children"

static TableSelection
without_children(const TableSelection *selection)
{
	TableSelection former = *selection;

	former.includes_children = false;
	return former;
}

static bool
would_move_a_table(const TableSelection *selection)
{
	TableSelection former = without_children(selection);
	List *tables = publication_tables(&former);
	ListCell *cell;

	foreach (cell, tables)
		if (publication_topmost(selection, lfirst_oid(cell)) != lfirst_oid(cell))
			return true;
	return false;
}

bool
upgraded_keys_keep_children_apart(const Pipeline *pipeline)
{
	const TableSelection *selection;

	if (pipeline->names_checked ||
		settings_give(settings_from_jsonb(pipeline->settings), CHILDREN_OPTION))
		return false;
	selection = capture_selection(capture_for_pipeline(pipeline));
	if (selection == NULL || !would_move_a_table(selection))
		return false;
	pipeline_store_options(pipeline,
						   DatumGetJsonbP(DirectFunctionCall1(
							   jsonb_in, CStringGetDatum("{\"" CHILDREN_OPTION "\": \"false\"}"))),
						   &pipeline->wal);
	ereport(LOG,
			errmsg("pipeline \"%s\": " CHILDREN_OPTION " has been set to false", pipeline->name),
			errdetail("Tables that inherit keep the topics that they had in version 0.1."));
	return true;
}

static bool
has_another_key(Oid leaf, Oid published_as, const Options *options)
{
	Relation stored = try_relation_open(leaf, AccessShareLock);
	Relation published = stored ? try_relation_open(published_as, AccessShareLock) : NULL;
	bool differs = published != NULL && table_key_differs_from_0_1(stored, published, options);

	if (published != NULL)
		relation_close(published, AccessShareLock);
	if (stored != NULL)
		relation_close(stored, AccessShareLock);
	return differs;
}

static void
store(const Pipeline *pipeline, Oid table, Mend mend, const char *what)
{
	/* The drift is as old as the pipeline, so a cdc_wait() that has already begun waits for it. */
	SharedProblem problem = {.table = table, .mend = mend, .lsn = pipeline->start_lsn};

	problem.dated = wal_inserted_end();
	problem.rows_are_new = mend == MEND_SNAPSHOT;
	diagnostic_set(&problem.diagnostic, REASON_UNPUBLISHED_CHANGE,
				   psprintf("table %s %s", qualified_table_name(table), what),
				   "The changelog of version 0.2 says why.");
	problem_store(pipeline, &problem);
}

static void
examine(const Pipeline *pipeline, const Capture *capture, const TableSelection *selection,
		Oid table)
{
	TableSelection former = without_children(selection);
	List *leaves = publication_leaves(selection, table);
	Oid rekeyed = InvalidOid;
	ListCell *cell;

	foreach (cell, leaves)
	{
		Oid leaf = lfirst_oid(cell);
		Oid published_as = capture->options->publish_via_partition_root ? table : leaf;

		if (!OidIsValid(publication_topmost(&former, leaf)))
			store(pipeline, leaf, MEND_SNAPSHOT, "has rows that version 0.1 did not capture");
		else if (published_as != rekeyed &&
				 has_another_key(leaf, published_as, capture_table_options(capture, table)))
			store(pipeline, rekeyed = published_as, MEND_COMPARISON,
				  "has another key than it had in version 0.1");
	}
}

void
upgraded_keys_store_drift(const Pipeline *pipeline, const Capture *capture)
{
	const TableSelection *selection;
	List *tables;
	ListCell *cell;

	if (pipeline->names_checked || XLogRecPtrIsInvalid(pipeline->start_lsn))
		return;
	selection = capture_require_selection(capture);
	tables = publication_tables(selection);
	foreach (cell, tables)
		if (!capture_is_outbox(capture, lfirst_oid(cell)))
			examine(pipeline, capture, selection, lfirst_oid(cell));
}

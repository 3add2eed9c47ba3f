/*
 * verify.c
 *		Finds the tables that cdc_verify() is to compare, and queues their jobs.
 *
 * This begins no revision, so the worker runs on, and a pipeline that has stopped stays so.
 */
#include "postgres.h"

#include "access/relation.h"

#include "catalog/query.h"
#include "catalog/snapshot_queue.h"
#include "commands/revision.h"
#include "commands/verify.h"
#include "plugin/table_key.h"

/* False also if the table has been dropped meanwhile. */
static bool
has_key(const Capture *capture, const PublishedRelation *table)
{
	Relation relation = try_relation_open(table->table, AccessShareLock);
	bool found;

	if (relation == NULL)
		return false;
	found = table_keys_all_rows(relation, relation, capture_table_options(capture, table->topmost));
	relation_close(relation, AccessShareLock);
	return found;
}

/* The PublishedRelations that hold the rows of a table that the user has named. */
static List *
published_tables_of(const Capture *capture, const TableSelection *selection, Oid table)
{
	const char *name = qualified_table_name(table);
	Oid topmost = publication_topmost(selection, table);
	List *tables = capture_published_tables(capture, selection);
	ListCell *cell;

	foreach (cell, tables)
	{
		Oid published = ((const PublishedRelation *) lfirst(cell))->table;

		if (published != table && published != topmost &&
			!list_member_oid(table_ancestors_under(capture->options, published), table))
			tables = foreach_delete_current(tables, cell);
	}
	if (tables == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("pipeline \"%s\" does not capture %s", capture->name, name),
				errhint("cdc_tables() lists the tables that it captures."));
	if (capture_is_outbox(capture, topmost))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s is an outbox of pipeline \"%s\"", name, capture->name),
				errdetail("Its topics hold events, which cannot be compared with its rows."));
	return tables;
}

void
verify_tables(Pipeline *pipeline, Oid table, bool repair)
{
	const Capture *capture;
	const TableSelection *selection;
	List *tables;
	int queued = 0;
	ListCell *cell;

	catalog_require_current();
	capture = capture_for_pipeline(pipeline);
	selection = capture_require_selection(capture);
	tables = OidIsValid(table) ? published_tables_of(capture, selection, table)
							   : capture_published_tables(capture, selection);

	if (pipeline->is_dry)
		ereport(WARNING, errmsg("nothing is compared until outbox_cdc.dry_run is turned off"));

	/* Only a revision keeps such a pipeline from finishing before it has seen the jobs. */
	if (capture->options->snapshot_mode == SNAPSHOT_MODE_INITIAL_ONLY)
		(void) revision_begin(pipeline, PIPELINE_CHANGED);

	foreach (cell, tables)
	{
		const PublishedRelation *published = lfirst(cell);

		if (capture_is_outbox(capture, published->topmost) || !has_key(capture, published))
			continue;
		snapshot_queue_comparison(pipeline, published->table, repair ? TASK_MEND : TASK_COMPARE);
		queued++;
	}
	if (queued == 0 && OidIsValid(table))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table %s has no key, so its rows cannot be found in its topic",
					   qualified_table_name(table)),
				errhint("Add a primary key, or set message.key.columns."));
}

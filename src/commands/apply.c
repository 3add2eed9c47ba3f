/*
 * apply.c
 *		Makes a pipeline equal to a document.
 *
 * This only works out the differences. The steps of the other commands make them, all at once. A
 * series of calls would pass through states that the document does not ask for, and those could be
 * refused, make a table stale, or hide a column for good.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "catalog/query.h"
#include "commands/apply.h"
#include "commands/definition.h"
#include "commands/pipelines.h"
#include "commands/table_checks.h"
#include "common/oid_list.h"

typedef struct Plan
{
	const Definition *present;
	bool owns_publication;
	Jsonb *options; /* the changes to the pipeline's own */
	TableChanges tables;
	List *report; /* of Change */
} Plan;

static void
report_change(Plan *plan, const char *action, Oid table)
{
	plan->report = lappend(plan->report, change_create(action, table));
}

/* Reports how the wanted options differ from the stored, and returns the changes. */
static Jsonb *
plan_options(Plan *plan, Oid table, Jsonb *stored, Jsonb *wanted)
{
	Jsonb *changes = option_changes_between(stored, wanted);

	plan->report = list_concat(plan->report, option_changes_list(table, stored, changes));
	return changes;
}

static void
plan_change(Plan *plan, const DefinedTable *defined, TableAction action, Jsonb *options)
{
	TableChange *change = palloc(sizeof(TableChange));

	*change =
		(TableChange){defined->table, action, defined->is_outbox, options, .is_declared = true};
	plan->tables.changes = lappend(plan->tables.changes, change);
}

/*
 * Deals with a table that the document lacks, or has in the other role. One that the pipeline
 * captures without naming it can only lose its options.
 */
static void
plan_departure(Plan *plan, const DefinedTable *present, const DefinedTable *wanted)
{
	Jsonb *none = jsonb_from_text("{}");

	if (present->is_named)
	{
		report_change(plan, present->is_outbox ? "remove outbox" : "remove table", present->table);
		plan_change(plan, present, TABLE_REMOVE, option_changes_between(present->options, none));
	}
	else if (wanted == NULL)
		plan_change(plan, present, TABLE_ALTER,
					plan_options(plan, present->table, present->options, none));
}

static void
plan_wanted_table(Plan *plan, const DefinedTable *wanted)
{
	const DefinedTable *present = definition_find(plan->present, wanted->table);
	bool is_there;
	Jsonb *changes;

	/* A table that is removed for a change of its role leaves its options behind. */
	if (present != NULL && present->is_named && present->is_outbox != wanted->is_outbox)
		present = NULL;

	/* Under a user's publication, an ordinary table that is captured needs no adding. */
	if (present != NULL && present->is_in_effect)
		is_there = present->is_outbox == wanted->is_outbox;
	else
		is_there = !plan->owns_publication && !wanted->is_outbox &&
				   sorted_oids_have(plan->present->captured, wanted->table);

	if (!is_there)
		report_change(plan, wanted->is_outbox ? "add outbox" : "add table", wanted->table);
	changes = plan_options(plan, wanted->table, present ? present->options : NULL, wanted->options);
	if (!is_there || JB_ROOT_COUNT(changes) > 0)
		plan_change(plan, wanted, TABLE_ADD, changes);
}

/*
 * Removals come first, from the top down. A child is added before its parent, so that it is never
 * captured with it. A partition comes after its root, which decides what it can be given.
 */
static int
rank(const TableChange *change)
{
	List *ancestors = table_ancestors(change->table);
	int depth = list_length(ancestors);

	list_free(ancestors);
	if (change->action == TABLE_REMOVE)
		return PG_INT32_MIN + depth;
	return get_rel_relispartition(change->table) ? depth : -depth;
}

static int
compare_changes(const ListCell *a, const ListCell *b)
{
	const TableChange *first = lfirst(a);
	const TableChange *second = lfirst(b);
	int64 order = (int64) rank(first) - rank(second);

	if (order == 0)
		order = (int64) first->table - second->table;
	return (order > 0) - (order < 0);
}

/* The pipeline is NULL if it is yet to be created. */
static Plan
make_plan(const Pipeline *pipeline, const Definition *wanted)
{
	Plan plan = {pipeline ? definition_of_pipeline(pipeline) : palloc0(sizeof(Definition)),
				 pipeline == NULL || pipeline->owns_publication};
	bool lists_change;
	ListCell *cell;

	if (plan.owns_publication)
		table_checks_require_room(list_length(wanted->tables));
	if (pipeline == NULL)
		report_change(&plan, "create pipeline", InvalidOid);
	plan.options = plan_options(&plan, InvalidOid, plan.present->options, wanted->options);
	lists_change = option_changes_include(settings_from_jsonb(plan.options), option_lists_tables);
	foreach (cell, plan.present->tables)
	{
		const DefinedTable *present = lfirst(cell);
		const DefinedTable *kept = definition_find(wanted, present->table);

		/* A table that is named but excluded goes once the lists change, or it might come back. */
		if ((present->is_in_effect || (present->is_named && lists_change)) &&
			(kept == NULL || kept->is_outbox != present->is_outbox))
			plan_departure(&plan, present, kept);
	}
	foreach (cell, wanted->tables)
		plan_wanted_table(&plan, lfirst(cell));
	list_sort(plan.tables.changes, compare_changes);
	return plan;
}

/* Carries out a plan for a pipeline that does not exist. */
static void
create_pipeline(const char *name, Plan *plan)
{
	const Pipeline *pipeline =
		pipelines_begin_create(name, plan->options, plan->tables.changes != NIL);

	tables_make_changes(pipeline, &plan->tables, true);
	pipelines_finish_create(pipeline, NIL, true);
	tables_finish_changes(pipeline, &plan->tables);
}

/* Returns the report of what it has changed. */
static List *
converge(const char *name, Pipeline *pipeline, const Definition *wanted)
{
	Plan plan = make_plan(pipeline, wanted);

	if (pipeline == NULL)
		create_pipeline(name, &plan);
	else if (plan.report != NIL)
		pipelines_change(pipeline, plan.options, &plan.tables);
	return plan.report;
}

List *
apply_document(const char *name, Jsonb *document)
{
	const Definition *wanted;
	Pipeline *pipeline;
	List *report;

	pipelines_require_valid_name(name);
	pipeline = pipelines_lock_if_exists(name);
	wanted = definition_from_jsonb(name, document);
	report = converge(name, pipeline, wanted);

	/*
	 * New lists can alter the standing of other tables. One may be back with options that the
	 * document lacks, and one that the document has may now be excluded. The lists are settled by
	 * now, so a second round resets the one and refuses the other.
	 */
	if (report != NIL)
		report = list_concat(report, converge(name, pipeline_get(name), wanted));
	return report;
}

/*
 * owner_report.c
 *		Finds what a pipeline leaves out because it is not its owner's.
 *
 * A list of names or a user's publication is expected to cover other roles' tables. So this is only
 * about tables that were added by name, and the partitions and children of captured ones. Nothing
 * is stored, and the warning ends with its cause.
 */
#include "postgres.h"

#include "catalog/pg_publication.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/capture.h"
#include "catalog/query.h"
#include "common/transaction.h"
#include "monitor/owner_report.h"

#define MOST_PROBLEMS 200

typedef struct Search
{
	const Pipeline *pipeline;
	List *found; /* of HealthProblem */
} Search;

static void
add_table(Search *search, Oid table)
{
	const char *name = qualified_table_name(table);
	HealthProblem *problem = palloc(sizeof(HealthProblem));

	*problem = (HealthProblem){
		HEALTH_WARNING, reason_code(REASON_OWNER_MISMATCH),
		psprintf("table %s is not captured, because it does not belong to the pipeline's owner",
				 name),
		psprintf("Run ALTER TABLE %s OWNER TO %s, or take the table out of the pipeline.", name,
				 role_name(search->pipeline->owner)),
		table};
	search->found = lappend(search->found, problem);
}

static void
search_tables(void *argument)
{
	Search *search = argument;
	const TableSelection *selection =
		capture_require_selection(capture_for_hiding(search->pipeline, NIL));
	TableSelection unowned = *selection;
	List *roots = publication_tables(selection);
	List *members = NIL;
	ListCell *cell;

	unowned.owner = InvalidOid;
	if (selection->is_own)
		roots = list_concat(roots,
							GetPublicationRelations(selection->publication, PUBLICATION_PART_ROOT));
	foreach (cell, roots)
		members = list_concat(members, table_with_descendants(lfirst_oid(cell), NoLock));
	list_sort(members, list_oid_cmp);
	list_deduplicate_oid(members);
	foreach (cell, members)
	{
		Oid table = lfirst_oid(cell);

		if (list_length(search->found) < MOST_PROBLEMS &&
			!table_belongs_to(table, selection->owner) && table_oid_can_be_captured(table) &&
			OidIsValid(publication_topmost(&unowned, table)))
			add_table(search, table);
	}
}

void
owner_report_add_problems(ProblemList *problems, const Pipeline *pipeline)
{
	Search search = {pipeline};
	ErrorData *error;
	ListCell *cell;

	if (!OidIsValid(pipeline->owner) || pipeline->goal == GOAL_DROPPED ||
		pipeline->goal == GOAL_FINISHED)
		return;
	if (GetUserNameFromId(pipeline->owner, true) == NULL)
	{
		health_add(
			problems, HEALTH_WARNING, REASON_OWNER_MISMATCH,
			"the pipeline's owner does not exist, so no table is captured",
			psprintf("Give it to the owner of its tables with cdc_set_owner(), or run SELECT "
					 "cdc_set_owner(%s, NULL).",
					 quote_literal_cstr(pipeline->name)));
		return;
	}
	error = subtransaction_catch(search_tables, &search);
	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	foreach (cell, search.found)
		health_add_problem(problems, *(HealthProblem *) lfirst(cell));
}

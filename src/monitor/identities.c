/*
 * identities.c
 *		Finds the captured tables whose updates and deletes would not say which key they affect.
 *
 * Nothing is stored, so the warning begins with capture, before any harm is done, and ends with the
 * DDL or the option that removes its cause. The status is read often and most databases have no
 * such table, so one query narrows the tables down before any option is read.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/transam.h"
#include "utils/lsyscache.h"

#include "catalog/capture.h"
#include "catalog/query.h"
#include "common/transaction.h"
#include "monitor/identities.h"
#include "plugin/table_key.h"

#define KEY_COLUMNS_OPTION "message.key.columns"

/* A parent can have thousands of such children. The next are listed when these have been mended. */
#define MOST_PROBLEMS 200

typedef struct Search
{
	const Pipeline *pipeline;
	List *suspects; /* rows of oid and has_none */
	List *found;	/* of HealthProblem */
} Search;

/* Only message.key.columns can put a key outside an identity that there is. */
static List *
list_suspects(const Pipeline *pipeline)
{
	bool chooses_keys =
		settings_give(settings_from_jsonb(pipeline->settings), KEY_COLUMNS_OPTION) ||
		table_options_any_has(pipeline, KEY_COLUMNS_OPTION);

	return catalog_run(
		"SELECT c.oid, indrelid IS NULL AS has_none FROM pg_class c"
		"  LEFT JOIN pg_index ON indrelid = c.oid AND indisvalid AND indimmediate"
		"   AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident)"
		" WHERE c.oid >= $1::oid AND relkind = 'r' AND relpersistence = 'p' AND relreplident <> 'f'"
		"   AND relnamespace <> $2::regnamespace AND (indrelid IS NULL OR $3::boolean)"
		" ORDER BY c.oid",
		int_to_text(FirstNormalObjectId), CATALOG_SCHEMA, bool_to_text(chooses_keys));
}

/* PostgreSQL itself refuses the updates and deletes that a user's publication cannot identify. */
static bool
is_guarded_by_postgres(const TableSelection *selection, Oid table)
{
	TableSelection plain = *selection;

	plain.includes_children = false;
	plain.names = NULL;
	return !selection->is_own && OidIsValid(publication_topmost(&plain, table));
}

/* Returns the hint for a table that has the problem, or NULL. */
static const char *
examine(Oid table, Oid published_as, const Options *options, bool has_none)
{
	Relation stored = table_open_without_waiting(table);
	Relation published = stored ? table_open_without_waiting(published_as) : NULL;
	const char *hint = has_none ? "Give it one." : NULL;

	if (published != NULL)
	{
		RecordKey key = table_record_key(stored, published, options);

		hint = has_none || key.is_unlogged ? table_identity_hint(stored, key) : NULL;
		relation_close(published, AccessShareLock);
	}
	if (stored != NULL)
		relation_close(stored, AccessShareLock);
	return hint;
}

static void
search_suspects(void *argument)
{
	Search *search = argument;
	const Capture *capture = capture_for_pipeline(search->pipeline);
	const TableSelection *selection = capture_require_selection(capture);
	ListCell *cell;

	foreach (cell, search->suspects)
	{
		Oid table = row_get_oid(lfirst(cell), "oid");
		bool has_none = row_get_bool(lfirst(cell), "has_none");
		Oid topmost = publication_topmost(selection, table);
		HealthProblem *problem;
		const char *hint;

		if (!OidIsValid(topmost) || get_rel_name(table) == NULL ||
			!(capture_operations(capture, selection, topmost) & OPERATIONS_NEEDING_IDENTITY) ||
			(has_none && is_guarded_by_postgres(selection, table)))
			continue;
		hint = examine(table, capture->options->publish_via_partition_root ? topmost : table,
					   capture_table_options(capture, topmost), has_none);
		if (hint == NULL)
			continue;
		problem = palloc(sizeof(HealthProblem));
		*problem = (HealthProblem){
			HEALTH_WARNING, reason_code(REASON_REPLICA_IDENTITY_MISSING),
			psprintf(has_none ? "table %s has no replica identity"
							  : "the replica identity of table %s lacks columns of its key",
					 qualified_table_name(table)),
			psprintf("%s To capture only inserts, set skipped.operations to \"u,d\".", hint),
			table};
		search->found = lappend(search->found, problem);
		if (list_length(search->found) == MOST_PROBLEMS)
			break;
	}
}

void
identities_add_problems(ProblemList *problems, const Pipeline *pipeline)
{
	Search search = {pipeline};
	ErrorData *error;
	ListCell *cell;

	if (pipeline->goal == GOAL_DROPPED || pipeline->goal == GOAL_FINISHED ||
		(search.suspects = list_suspects(pipeline)) == NIL)
		return;
	error = subtransaction_catch(search_suspects, &search);
	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	foreach (cell, search.found)
		health_add_problem(problems, *(HealthProblem *) lfirst(cell));
}

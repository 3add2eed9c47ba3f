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
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/capture.h"
#include "catalog/query.h"
#include "common/transaction.h"
#include "monitor/identities.h"
#include "plugin/table_key.h"

#define KEY_COLUMNS_OPTION "message.key.columns"

#define MOST_NAMES 3
#define INSERTS_ONLY_HINT "To capture only inserts, set skipped.operations to \"u,d\"."

typedef struct Fault
{
	Oid table;
	const char *name;
	bool has_none;	  /* otherwise its identity lacks columns of its key */
	const char *hint; /* these two are NULL if the table was locked */
	const char *statement;
} Fault;

typedef struct Search
{
	const Pipeline *pipeline;
	const Capture *capture;
	List *suspects;	  /* rows of oid and has_none */
	bool is_thorough; /* it waits for locks, and takes in the tables that PostgreSQL guards */
	List *faults;
} Search;

/* Only an option can put a key outside an identity that there is. */
static List *
list_suspects(bool may_choose_keys)
{
	return catalog_run(
		"SELECT c.oid, indrelid IS NULL AS has_none FROM pg_class c"
		"  LEFT JOIN pg_index ON indrelid = c.oid AND indisvalid AND indimmediate"
		"   AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident)"
		" WHERE c.oid >= $1::oid AND relkind = 'r' AND relpersistence = 'p' AND relreplident <> 'f'"
		"   AND relnamespace <> $2::regnamespace AND (indrelid IS NULL OR $3::boolean)"
		" ORDER BY relnamespace::regnamespace::text COLLATE \"C\", relname",
		int_to_text(FirstNormalObjectId), CATALOG_SCHEMA, bool_to_text(may_choose_keys));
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

static Relation
open_table(const Search *search, Oid table)
{
	return search->is_thorough ? try_relation_open(table, AccessShareLock)
							   : table_open_without_waiting(table);
}

/*
 * Fills in the remedy. Returns whether the table has the fault. The parent is locked first, as DDL
 * does it, or else a migration could end in a deadlock.
 */
static bool
examine(const Search *search, Fault *fault, Oid topmost)
{
	const Capture *capture = search->capture;
	Oid published_as = capture->options->publish_via_partition_root ? topmost : fault->table;
	Relation published = open_table(search, published_as);
	Relation stored = published ? open_table(search, fault->table) : NULL;
	bool is_faulty = fault->has_none && !search->is_thorough;

	if (stored != NULL)
	{
		RecordKey key =
			table_record_key(stored, published, capture_table_options(capture, topmost));

		if ((is_faulty = fault->has_none || key.is_unlogged))
		{
			fault->hint = table_identity_hint(stored, key);
			fault->statement = table_identity_statement(stored, key);
		}
		relation_close(stored, AccessShareLock);
	}
	if (published != NULL)
		relation_close(published, AccessShareLock);
	return is_faulty;
}

static void
search_suspects(void *argument)
{
	Search *search = argument;
	const TableSelection *selection;
	ListCell *cell;

	if (search->capture == NULL)
		search->capture = capture_for_pipeline(search->pipeline);
	selection = capture_require_selection(search->capture);
	foreach (cell, search->suspects)
	{
		Fault fault = {row_get_oid(lfirst(cell), "oid"),
					   .has_none = row_get_bool(lfirst(cell), "has_none")};
		Oid topmost = publication_topmost(selection, fault.table);

		if (!OidIsValid(topmost) || get_rel_name(fault.table) == NULL ||
			!(capture_operations(search->capture, selection, topmost) &
			  OPERATIONS_NEEDING_IDENTITY) ||
			(fault.has_none && !search->is_thorough &&
			 is_guarded_by_postgres(selection, fault.table)))
			continue;
		fault.name = qualified_table_name(fault.table);

		/* A summary has no table's own remedy, and so need not open thousands of them. */
		if ((fault.has_none && !search->is_thorough && search->faults != NIL) ||
			examine(search, &fault, topmost))
			search->faults =
				lappend(search->faults, memcpy(palloc(sizeof(Fault)), &fault, sizeof(Fault)));
	}
}

/* One table is named with its own remedy, and several are summed up. */
static HealthProblem
summarize(const Search *search)
{
	const Fault *first = linitial(search->faults);
	int count = list_length(search->faults);
	const char *query =
		psprintf("SELECT cdc_identity_sql(%s)", quote_literal_cstr(search->capture->name));
	HealthProblem problem = {HEALTH_WARNING, reason_code(REASON_REPLICA_IDENTITY_MISSING)};
	StringInfoData detail;

	if (count == 1)
	{
		problem.table = first->table;
		problem.detail =
			psprintf(first->has_none ? "table %s has no replica identity"
									 : "the replica identity of table %s lacks columns of its key",
					 first->name);
		problem.hint = psprintf("%s%s%s prints the statement. " INSERTS_ONLY_HINT,
								first->hint ? first->hint : "", first->hint ? " " : "", query);
		return problem;
	}
	initStringInfo(&detail);
	appendStringInfo(&detail, "%d tables have no usable replica identity: ", count);
	for (int i = 0; i < Min(count, MOST_NAMES); i++)
		appendStringInfo(&detail, "%s%s", i > 0 ? ", " : "",
						 ((const Fault *) list_nth(search->faults, i))->name);
	if (count > MOST_NAMES)
		appendStringInfo(&detail, " and %d more", count - MOST_NAMES);
	problem.detail = detail.data;
	problem.hint =
		psprintf("%s prints the ALTER TABLE statements that mend them. " INSERTS_ONLY_HINT, query);
	return problem;
}

void
identities_add_problems(ProblemList *problems, const Pipeline *pipeline)
{
	Search search = {pipeline};
	ErrorData *error;

	if (pipeline->goal == GOAL_DROPPED || pipeline->goal == GOAL_FINISHED)
		return;
	search.suspects =
		list_suspects(settings_give(settings_from_jsonb(pipeline->settings), KEY_COLUMNS_OPTION) ||
					  table_options_any_has(pipeline, KEY_COLUMNS_OPTION));
	if (search.suspects == NIL)
		return;
	error = subtransaction_catch(search_suspects, &search);
	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	if (search.faults != NIL)
		health_add_problem(problems, summarize(&search));
}

void
identities_warn(const Capture *capture)
{
	Search search = {.capture = capture, .suspects = list_suspects(false)};
	HealthProblem problem;

	search_suspects(&search);
	if (search.faults == NIL)
		return;
	problem = summarize(&search);
	ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg_internal("%s", problem.detail),
			errdetail("Updates and deletes would not say which row they affect."),
			errhint("%s", problem.hint), errhidestmt(true));
}

List *
identities_statements(const Pipeline *pipeline)
{
	Search search = {pipeline, .suspects = list_suspects(true), .is_thorough = true};
	ListCell *cell;

	search_suspects(&search);
	foreach (cell, search.faults)
		lfirst(cell) = psprintf("%s;", ((const Fault *) lfirst(cell))->statement);
	return search.faults;
}

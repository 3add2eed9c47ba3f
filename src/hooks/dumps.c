/*
 * dumps.c
 *		Lets any role dump a database that has the extension.
 *
 * pg_dump reads an extension's configuration tables whoever runs it, and gives up at the first that
 * it may not read. Ours cannot be granted to everyone, as they hold salts and row data. Nor does
 * row security help, which pg_dump turns into an error. So a dump by a role without the privileges
 * finds them empty. No privilege is involved: its statement is replaced by one that names no table.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "catalog/query.h"
#include "hooks/dumps.h"

static ProcessUtility_hook_type next_utility_hook = NULL;

const char *
dumps_our_table(const void *node)
{
	const RangeVar *table = node;

	return table != NULL && IsA(table, RangeVar) && table->schemaname != NULL &&
				   strcmp(table->schemaname, CATALOG_SCHEMA) == 0 && catalog_is_installed()
			   ? table->relname
			   : NULL;
}

static const void *
only_member(List *list)
{
	return list_length(list) == 1 ? linitial(list) : NULL;
}

/* pg_dump sets up every connection like this, whatever its application_name. */
static bool
is_dumping(void)
{
	return XactReadOnly && IsolationUsesXactSnapshot() && !synchronize_seqscans;
}

/* pg_dump uses COPY, or a cursor for --inserts. Each worker of --jobs locks the table first. */
static const char *
table_being_dumped(const Node *statement)
{
	if (IsA(statement, CopyStmt))
	{
		const CopyStmt *copy = (const CopyStmt *) statement;

		if (copy->query != NULL && IsA(copy->query, SelectStmt))
			return dumps_our_table(only_member(((const SelectStmt *) copy->query)->fromClause));
		return copy->is_from ? NULL : dumps_our_table(copy->relation);
	}
	if (IsA(statement, DeclareCursorStmt))
	{
		const Query *query = castNode(Query, ((const DeclareCursorStmt *) statement)->query);
		const RangeTblEntry *entry = only_member(query->rtable);

		if (entry != NULL && entry->rtekind == RTE_RELATION)
			return dumps_our_table(makeRangeVar(get_namespace_name(get_rel_namespace(entry->relid)),
												get_rel_name(entry->relid), -1));
	}
	if (IsA(statement, LockStmt))
		return dumps_our_table(only_member(((const LockStmt *) statement)->relations));
	return NULL;
}

/* A role gets all tables or none, because half a pipeline could be one without its masks. */
static bool
is_withheld(const char *table)
{
	char **row =
		linitial(catalog_run("SELECT bool_or(relname = $2) AND"
							 "       NOT bool_and(has_table_privilege($1::oid, c.oid, 'SELECT'))"
							 "  FROM pg_extension JOIN pg_class c ON c.oid = ANY (extconfig)"
							 " WHERE extname = $3",
							 psprintf("%u", GetUserId()), table, EXTENSION_NAME));

	return bool_from_text(row[0]);
}

static RawStmt *
select_nothing(int columns)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "SELECT NULL");
	for (int i = 1; i < columns; i++)
		appendStringInfoString(&sql, ", NULL");
	appendStringInfoString(&sql, " WHERE false");
	return linitial(raw_parser(sql.data, RAW_PARSE_DEFAULT));
}

static void
withhold(Node *statement, const char *table)
{
	if (IsA(statement, LockStmt))
	{
		((LockStmt *) statement)->relations = NIL;
		return;
	}
	if (IsA(statement, CopyStmt))
	{
		CopyStmt *copy = (CopyStmt *) statement;

		copy->relation = NULL;
		copy->attlist = NIL;
		copy->query = select_nothing(1)->stmt;
	}
	else
	{
		DeclareCursorStmt *cursor = (DeclareCursorStmt *) statement;
		int columns = list_length(castNode(Query, cursor->query)->targetList);

		cursor->query =
			(Node *) parse_analyze_fixedparams(select_nothing(columns), "", NULL, 0, NULL);
	}
	if (strcmp(table, "pipeline") == 0 && catalog_run("SELECT FROM outbox_cdc.pipeline") != NIL)
		ereport(WARNING, errmsg("the pipelines of outbox_cdc are left out of this dump"),
				errdetail("Role \"%s\" may not read their tables.",
						  GetUserNameFromId(GetUserId(), false)),
				errhint("To include them, dump as a superuser or a member of pg_read_all_data."));
}

static void
on_utility(PlannedStmt *planned, const char *query, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	const char *table = is_dumping() ? table_being_dumped(planned->utilityStmt) : NULL;

	if (table != NULL && is_withheld(table))
	{
		planned = copyObject(planned);
		withhold(planned->utilityStmt, table);
	}
	(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
		planned, query, read_only_tree, context, parameters, environment, destination, completion);
}

void
dumps_install(void)
{
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}

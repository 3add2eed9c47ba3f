/*
 * dumps.c
 *		Keeps the extension's tables from failing a dump or a restore.
 *
 * pg_dump reads an extension's configuration tables whoever runs it, and gives up at the first that
 * it may not read. Ours cannot be granted to everyone, as they hold salts and row data. Nor does
 * row security help, which pg_dump turns into an error. So a dump by a role without the privileges
 * finds them empty. No privilege is involved: its statement is replaced by one that names no table.
 *
 * Some rows of a dump may not fit the database that it is restored into: those about a table that
 * the dump left out, and those of a pipeline whose name is taken, as after a run of migrations.
 *COPY would refuse all rows of the table on their account, other tables' masks among them. So rows
 *are restored by way of a temporary table, where those are weeded out.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "config/catalog.h"
#include "config/publication.h"
#include "control/dumps.h"
#include "state/announce.h"

#define STAGING_TABLE "outbox_cdc_restored"
#define STAGING "pg_temp." STAGING_TABLE

/* A format() for a column's cast to regclass, which gives null if no table has that name. */
#define AS_TABLE "CASE WHEN %1$I ~ '^([0-9]+|-)$' THEN %1$I::regclass ELSE to_regclass(%1$I) END"

static ProcessUtility_hook_type next_utility_hook = NULL;

/* Its name, or NULL if it is not ours. pg_dump always gives the schema. */
static const char *
our_table(const void *node)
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
			return our_table(only_member(((const SelectStmt *) copy->query)->fromClause));
		return copy->is_from ? NULL : our_table(copy->relation);
	}
	if (IsA(statement, DeclareCursorStmt))
	{
		const Query *query = castNode(Query, ((const DeclareCursorStmt *) statement)->query);
		const RangeTblEntry *entry = only_member(query->rtable);

		if (entry != NULL && entry->rtekind == RTE_RELATION)
			return our_table(makeRangeVar(get_namespace_name(get_rel_namespace(entry->relid)),
										  get_rel_name(entry->relid), -1));
	}
	if (IsA(statement, LockStmt))
		return our_table(only_member(((const LockStmt *) statement)->relations));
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

/* Our superuser-only triggers would refuse anyone else's rows. */
static const char *
table_being_restored(const Node *statement)
{
	const CopyStmt *copy = (const CopyStmt *) statement;

	return IsA(statement, CopyStmt) && copy->is_from && superuser() ? our_table(copy->relation)
																	: NULL;
}

typedef struct Staging
{
	const char *name;
	const char *table;	 /* the same for SQL */
	const char *values;	 /* for its columns, from those of the temporary table */
	const char *missing; /* the name of a table that the row is about and that is gone, or null */
	bool has_pipeline;	 /* whether a column says which pipeline the row belongs to */
} Staging;

/* Sends the rows to the temporary table, in which tables are named by text. */
static Staging *
stage(CopyStmt *copy)
{
	const char *table = quote_qualified_identifier(CATALOG_SCHEMA, copy->relation->relname);
	char **row = linitial(catalog_run(
		"SELECT string_agg(format('ALTER %I TYPE text', attname), ', ') FILTER (WHERE is_table),"
		"       string_agg(format(CASE WHEN is_table THEN $2 ELSE '%I' END, attname), ', '"
		"                  ORDER BY attnum),"
		"       string_agg(format('CASE WHEN ' || $2 || ' IS NULL THEN %1$I END', attname), ', ')"
		"           FILTER (WHERE is_table AND attnotnull),"
		"       bool_or(attname = 'pipeline' AND atttypid = 'uuid'::regtype)"
		"  FROM pg_attribute, LATERAL (SELECT atttypid = 'regclass'::regtype) AS t (is_table)"
		" WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped",
		table, AS_TABLE));
	Staging *staging = palloc(sizeof(Staging));

	*staging =
		(Staging){copy->relation->relname, table, row[1],
				  psprintf("coalesce(%s)", row[2] ? row[2] : "NULL"), bool_from_text(row[3])};
	catalog_run(psprintf("CREATE TEMP TABLE " STAGING " (LIKE %s INCLUDING DEFAULTS)", table));
	if (row[0] != NULL)
		catalog_run(psprintf("ALTER TABLE " STAGING " %s", row[0]));
	copy->relation = makeRangeVar("pg_temp", STAGING_TABLE, -1);
	return staging;
}

/* A serial restore sends the pipelines first, and their other rows later in the same session. */
static void
discard_namesakes(const Staging *staging)
{
	static char *discarded = NULL; /* their ids, as an array */

	if (strcmp(staging->name, "pipeline") == 0)
	{
		List *rows = catalog_run("DELETE FROM " STAGING " s USING outbox_cdc.pipeline p"
								 " WHERE s.name = p.name RETURNING s.id, s.name");
		const char *ids = "";
		ListCell *cell;

		foreach (cell, rows)
		{
			char **row = lfirst(cell);

			ereport(WARNING, errmsg("pipeline \"%s\" exists already, and is not restored", row[1]));
			ids = psprintf("%s%s%s", ids, *ids ? "," : "", row[0]);
		}
		discarded = rows ? MemoryContextStrdup(TopMemoryContext, psprintf("{%s}", ids)) : NULL;
	}
	else if (staging->has_pipeline && discarded != NULL)
		catalog_run("DELETE FROM " STAGING " WHERE pipeline = ANY ($1::uuid[])", discarded);
}

static void
discard_missing_tables(const Staging *staging)
{
	List *rows = catalog_run(psprintf("DELETE FROM " STAGING " WHERE %s IS NOT NULL RETURNING %s",
									  staging->missing, staging->missing));
	ListCell *cell;

	foreach (cell, rows)
		ereport(WARNING,
				errmsg("table %s does not exist, so its row in %s is not restored",
					   ((char **) lfirst(cell))[0], staging->table),
				errhint("If a pipeline is to capture it again, give it its options again."));
}

/*
 * pg_restore --jobs loads an extension's tables in any order, whatever their foreign keys. So those
 * are not checked, and any table may be the one that completes a pipeline.
 */
static void
unstage(const Staging *staging)
{
	int guc_level = NewGUCNestLevel();

	discard_namesakes(staging);
	discard_missing_tables(staging);
	(void) set_config_option("session_replication_role", "replica", PGC_SUSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
	catalog_run(psprintf("INSERT INTO %s OVERRIDING SYSTEM VALUE SELECT %s FROM " STAGING,
						 staging->table, staging->values));
	AtEOXact_GUC(false, guc_level);
	catalog_run("DROP TABLE " STAGING);
	announce_at_commit(ANNOUNCE_RESTORED, NULL);
}

/*
 * pg_dump 18 lists a publication's tables even if it leaves them out. One that publishes nothing is
 * a pipeline's, and should not fail the restore. Every restore turns check_function_bodies off.
 */
static bool
adds_missing_table(const Node *statement)
{
	const AlterPublicationStmt *alter = (const AlterPublicationStmt *) statement;
	const PublicationObjSpec *object;
	const TableSelection *publication;

	if (!IsA(statement, AlterPublicationStmt) || check_function_bodies ||
		alter->action != AP_AddObjects)
		return false;
	object = only_member(alter->pubobjects);
	publication = publication_lookup(alter->pubname);
	return object != NULL && object->pubtable != NULL && publication != NULL &&
		   publication->operations == 0 &&
		   !OidIsValid(RangeVarGetRelid(object->pubtable->relation, NoLock, true)) &&
		   catalog_is_installed();
}

/* Under --disable-triggers, enabling them again is the only sign that pipelines have come. */
static bool
ends_restore(const Node *statement)
{
	const char *table = IsA(statement, AlterTableStmt) && !creating_extension
							? our_table(((const AlterTableStmt *) statement)->relation)
							: NULL;

	return table != NULL && strcmp(table, "progress") == 0;
}

static void
on_utility(PlannedStmt *planned, const char *query, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	const char *dumped = is_dumping() ? table_being_dumped(planned->utilityStmt) : NULL;
	const Staging *staging = NULL;

	if (dumped != NULL && is_withheld(dumped))
	{
		planned = copyObject(planned);
		withhold(planned->utilityStmt, dumped);
	}
	else if (table_being_restored(planned->utilityStmt) != NULL)
	{
		planned = copyObject(planned);
		staging = stage((CopyStmt *) planned->utilityStmt);
	}
	else if (adds_missing_table(planned->utilityStmt))
	{
		planned = copyObject(planned);
		((AlterPublicationStmt *) planned->utilityStmt)->pubobjects = NIL;
	}
	else if (ends_restore(planned->utilityStmt))
		announce_at_commit(ANNOUNCE_RESTORED, NULL);

	(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
		planned, query, read_only_tree, context, parameters, environment, destination, completion);
	if (staging != NULL)
		unstage(staging);
}

void
dumps_install(void)
{
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}

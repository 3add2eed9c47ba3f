/*
 * restores.c
 *		Keeps the extension's tables from failing a restore.
 *
 * Some rows of a dump may not fit the database that it is restored into: those about a table that
 * the dump left out, and those of a pipeline whose name is taken, as after a run of migrations.
 * COPY would refuse all rows of the table on their account, other tables' masks among them. So
 * rows are restored by way of a temporary table, where those are weeded out.
 *
 * A role that is no superuser can restore a dump without pipelines, once the extension is there.
 * The statements that would change nothing are passed over, so that it needs no privileges.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "commands/copy.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/analyze.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/publication.h"
#include "catalog/query.h"
#include "catalog/xact_callback.h"
#include "hooks/dumps.h"
#include "hooks/restores.h"

#define STAGING_TABLE "outbox_cdc_restored"
#define STAGING "pg_temp." STAGING_TABLE

/* A format() for a column's cast to regclass, which gives null if no table has that name. */
#define AS_TABLE "CASE WHEN %1$I ~ '^([0-9]+|-)$' THEN %1$I::regclass ELSE to_regclass(%1$I) END"

static post_parse_analyze_hook_type next_analysis_hook = NULL;
static ProcessUtility_hook_type next_utility_hook = NULL;

/* Every dump begins by turning this off. */
static bool
is_restoring(void)
{
	return !check_function_bodies && !creating_extension;
}

/* NULL for any other statement than a dump's COPY into a table of ours. */
static const CopyStmt *
as_load(const Node *statement)
{
	const CopyStmt *copy = (const CopyStmt *) statement;

	return IsA(statement, CopyStmt) && is_restoring() && copy->is_from && copy->filename == NULL &&
				   copy->options == NIL && dumps_our_table(copy->relation) != NULL
			   ? copy
			   : NULL;
}

static void
load_nothing(const CopyStmt *copy)
{
	Relation table = table_openrv(copy->relation, AccessShareLock);
	CopyFromState input =
		BeginCopyFrom(make_parsestate(NULL), table, NULL, NULL, false, NULL, copy->attlist, NIL);
	char **fields;
	int count;

	if (NextCopyFromRawFields(input, &fields, &count))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to restore the pipelines of outbox_cdc"),
				errhint("Restore as a superuser, or leave out the schema outbox_cdc."));
	EndCopyFrom(input);
	table_close(table, AccessShareLock);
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
 * a pipeline's, and should not fail the restore.
 */
static bool
adds_missing_table(const Node *statement)
{
	const AlterPublicationStmt *alter = (const AlterPublicationStmt *) statement;
	const PublicationObjSpec *object;
	const TableSelection *publication;

	if (!IsA(statement, AlterPublicationStmt) || !is_restoring() ||
		alter->action != AP_AddObjects || list_length(alter->pubobjects) != 1)
		return false;
	object = linitial(alter->pubobjects);
	publication = publication_lookup(alter->pubname);
	return object->pubtable != NULL && publication != NULL && publication->operations == 0 &&
		   !OidIsValid(RangeVarGetRelid(object->pubtable->relation, NoLock, true)) &&
		   catalog_is_installed();
}

/* Under --disable-triggers, enabling them again is the only sign that pipelines have come. */
static bool
ends_restore(const Node *statement)
{
	const char *table = IsA(statement, AlterTableStmt) && !creating_extension
							? dumps_our_table(((const AlterTableStmt *) statement)->relation)
							: NULL;

	return table != NULL && strcmp(table, "progress") == 0;
}

static void
on_utility(PlannedStmt *planned, const char *query, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	const CopyStmt *load = as_load(planned->utilityStmt);
	const Staging *staging = NULL;

	if (load != NULL && !superuser())
	{
		load_nothing(load);
		if (completion != NULL)
			SetQueryCompletion(completion, CMDTAG_COPY, 0);
		return;
	}
	if (load != NULL)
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

/* The call, if the query is a dump's setval() on a sequence of ours; otherwise NULL. */
static const FuncExpr *
as_setval(const Query *query)
{
	const FuncExpr *call;
	const Const *sequence;
	Oid schema;

	if (query->commandType != CMD_SELECT || list_length(query->targetList) != 1)
		return NULL;
	call = (const FuncExpr *) linitial_node(TargetEntry, query->targetList)->expr;
	if (!IsA(call, FuncExpr) || call->funcid != F_SETVAL_REGCLASS_INT8_BOOL)
		return NULL;
	sequence = linitial(call->args);
	if (!IsA(sequence, Const))
		return NULL;
	schema = get_rel_namespace(DatumGetObjectId(sequence->constvalue));
	return OidIsValid(schema) && schema == get_namespace_oid(CATALOG_SCHEMA, true) &&
				   catalog_is_installed()
			   ? call
			   : NULL;
}

/* The database may have pipelines of its own, whose ids must not be handed out again. */
static bool
may_set(const FuncExpr *call, const Const *value)
{
	const Const *sequence = linitial(call->args);

	return superuser() &&
		   catalog_run("SELECT WHERE pg_sequence_last_value($1::oid) >= $2::bigint",
					   psprintf("%u", DatumGetObjectId(sequence->constvalue)),
					   psprintf(INT64_FORMAT, DatumGetInt64(value->constvalue))) == NIL;
}

static void
on_analysis(ParseState *state, Query *query, JumbleState *jumble)
{
	const FuncExpr *call = is_restoring() ? as_setval(query) : NULL;
	Const *value = call ? (Const *) eval_const_expressions(NULL, lsecond(call->args)) : NULL;

	if (next_analysis_hook)
		next_analysis_hook(state, query, jumble);
	if (value != NULL && IsA(value, Const) && !value->constisnull && !may_set(call, value))
		linitial_node(TargetEntry, query->targetList)->expr = (Expr *) value;
}

void
restores_install(void)
{
	next_analysis_hook = post_parse_analyze_hook;
	post_parse_analyze_hook = on_analysis;
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}

/*
 * dump_restore.c
 *		Keeps the extension's tables from failing a dump or a restore.
 *
 * pg_dump reads an extension's configuration tables whoever runs it, and gives up at the first that
 * it may not read. Ours cannot be granted to everyone, as they hold salts and row data. Nor does
 * row security help, which pg_dump turns into an error. So a dump by a role without the privileges
 * finds the tables empty. The role gains no privilege by that: its statement is replaced by one
 * that names no table.
 *
 * A dump's COPY into one of our tables is diverted to catalog/restore.c, which leaves out the rows
 * that do not fit this database.
 *
 * A role that is no superuser can restore a dump without pipelines, once the extension is there.
 * The statements that would change nothing are passed over, so that the role needs no privileges.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/copy.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "catalog/pipeline.h"
#include "catalog/publication.h"
#include "catalog/query.h"
#include "catalog/xact_callback.h"
#include "hooks/dump_restore.h"

/*
 * If the node is a RangeVar that names a table of ours with its schema, as dumps do, returns the
 * table's name. Otherwise returns NULL.
 */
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

/* pg_dump sets up every one of its connections like this, whatever its application_name. */
static bool
is_dumping(void)
{
	return XactReadOnly && IsolationUsesXactSnapshot() && !synchronize_seqscans;
}

/*
 * Returns the table of ours that a statement of pg_dump reads, or NULL. pg_dump uses COPY, or a
 * cursor for --inserts, and each worker of --jobs locks the table first.
 */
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

/*
 * Whether the dump is to find this table empty. A role gets all of our tables or none, because half
 * a pipeline could be one without its masks.
 */
static bool
is_withheld(const char *table)
{
	const CatalogRow *row =
		linitial(catalog_run("SELECT bool_or(relname = $2) AND"
							 "       NOT bool_and(has_table_privilege($1::oid, c.oid, 'SELECT'))"
							 "       AS withheld"
							 "  FROM pg_extension JOIN pg_class c ON c.oid = ANY (extconfig)"
							 " WHERE extname = $3",
							 psprintf("%u", GetUserId()), table, EXTENSION_NAME));

	return row_get_bool(row, "withheld");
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

/* Rewrites a statement that table_being_dumped() has recognised, so that it reads nothing. */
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
	if (strcmp(table, "pipeline") == 0 && pipeline_row_exists(NULL))
		ereport(WARNING, errmsg("the pipelines of outbox_cdc are left out of this dump"),
				errdetail("Role \"%s\" may not read their tables.",
						  GetUserNameFromId(GetUserId(), false)),
				errhint("To include them, dump as a superuser or a member of pg_read_all_data."));
}

/* Every dump begins by turning check_function_bodies off. So does the script of any extension. */
static bool
is_restoring(void)
{
	return !check_function_bodies && !creating_extension;
}

/* Returns the statement if it is a dump's COPY into a table of ours, and otherwise NULL. */
static const CopyStmt *
as_load(const Node *statement)
{
	const CopyStmt *copy = (const CopyStmt *) statement;

	return IsA(statement, CopyStmt) && is_restoring() && copy->is_from && copy->filename == NULL &&
				   copy->options == NIL && our_table(copy->relation) != NULL
			   ? copy
			   : NULL;
}

/* Reads the input of a COPY for a role that may not write the table, and refuses any row. */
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

/*
 * Whether a restore adds a table that does not exist to a pipeline's publication, which is known by
 * publishing nothing. pg_dump 18 lists a publication's tables even if it leaves them out of the
 * dump, and that should not fail the restore.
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

/*
 * Under --disable-triggers our triggers do not fire. The statement that enables them again is then
 * the only sign that pipelines have been restored.
 */
static bool
ends_restore(const Node *statement)
{
	const char *table = IsA(statement, AlterTableStmt) && !creating_extension
							? our_table(((const AlterTableStmt *) statement)->relation)
							: NULL;

	return table != NULL && strcmp(table, "progress") == 0;
}

bool
dump_restore_replace_utility(const Node *statement, QueryCompletion *completion)
{
	const CopyStmt *load = as_load(statement);

	if (load == NULL || superuser())
		return false;
	load_nothing(load);
	if (completion != NULL)
		SetQueryCompletion(completion, CMDTAG_COPY, 0);
	return true;
}

/* The statement is copied before it is changed, because it may belong to a cached plan. */
Staging *
dump_restore_amend_utility(PlannedStmt **planned)
{
	const Node *statement = (*planned)->utilityStmt;
	const char *table;

	if (as_load(statement) != NULL)
	{
		*planned = copyObject(*planned);
		return restore_begin(castNode(CopyStmt, (*planned)->utilityStmt));
	}
	if (adds_missing_table(statement))
	{
		*planned = copyObject(*planned);
		castNode(AlterPublicationStmt, (*planned)->utilityStmt)->pubobjects = NIL;
	}
	else if (ends_restore(statement))
		xact_callback_add_change(PIPELINE_RESTORED, NULL);
	else if (is_dumping() && (table = table_being_dumped(statement)) != NULL && is_withheld(table))
	{
		*planned = copyObject(*planned);
		withhold((*planned)->utilityStmt, table);
	}
	return NULL;
}

/* Returns the call if the query is a dump's setval() on a sequence of ours, and otherwise NULL. */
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

/*
 * A sequence is never set back, because the database may have pipelines of its own, whose ids must
 * not be handed out again.
 */
static bool
may_set(const FuncExpr *call, const Const *value)
{
	const Const *sequence = linitial(call->args);

	return superuser() &&
		   catalog_run("SELECT WHERE pg_sequence_last_value($1::oid) >= $2::bigint",
					   psprintf("%u", DatumGetObjectId(sequence->constvalue)),
					   psprintf(INT64_FORMAT, DatumGetInt64(value->constvalue))) == NIL;
}

void
dump_restore_amend_query(Query *query)
{
	const FuncExpr *call = is_restoring() ? as_setval(query) : NULL;
	Const *value = call ? (Const *) eval_const_expressions(NULL, lsecond(call->args)) : NULL;

	if (value != NULL && IsA(value, Const) && !value->constisnull && !may_set(call, value))
		linitial_node(TargetEntry, query->targetList)->expr = (Expr *) value;
}

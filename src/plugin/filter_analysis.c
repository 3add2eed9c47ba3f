/*
 * filter_analysis.c
 *		Analyses row.filter, with the restrictions of a publication's WHERE.
 *
 * Only built-in immutable code may run, because it runs while decoding, and as a superuser. That
 * holds for the analysis too, which calls the input functions of the types that it meets. So
 * options/filter_syntax.c has refused the names in other schemas, and here a column or a type that
 * is a user's is refused before anything is converted to it.
 *
 * Unlike a publication, a filter may read a domain, as its base type, and an enum, as text. An
 * enum's own constants would not do, since a label may be newer than the change that is tested.
 *
 * The text is analysed anew for each shape that the table has in the WAL, always under the same
 * settings. It needs no lock on the table.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_collate.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/oid_list.h"
#include "common/reason.h"
#include "common/transaction.h"
#include "encode/server_text.h"
#include "options/filter_syntax.h"
#include "plugin/filter_analysis.h"
#include "route/column.h"

typedef struct Analysis
{
	const Capture *capture;
	const TableFilter *filter;
	List *columns;	/* of FilterColumn; the first of a name counts, and is missing without a type */
	List *literals; /* the text's A_Consts */
	List *casts;	/* and its TypeCasts */
	Node *result;
} Analysis;

static bool
is_users(Oid object)
{
	return object >= FirstNormalObjectId;
}

static void
refuse_construct(void)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("it may have only PostgreSQL's own types, operators, collations and immutable "
				   "functions"));
}

/* The cast is required, because text has another order than the enum. */
static Node *
label_of(const Analysis *analysis, const ColumnRef *reference, Var *column)
{
	const char *name = strVal(linitial(reference->fields));
	ListCell *cell;

	foreach (cell, analysis->casts)
		if (lfirst_node(TypeCast, cell)->arg == (const Node *) reference)
		{
			CoerceViaIO *label = makeNode(CoerceViaIO);

			label->arg = (Expr *) column;
			label->resulttype = TEXTOID;
			label->location = -1;
			return (Node *) label;
		}
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("column \"%s\" is an enum, so write %s::text", name, quote_identifier(name)));
	pg_unreachable();
}

static Node *
resolve_column(ParseState *state, ColumnRef *reference)
{
	const Analysis *analysis = state->p_ref_hook_state;
	const char *name = strVal(linitial(reference->fields));
	ListCell *cell;

	foreach (cell, analysis->columns)
	{
		const FilterColumn *column = lfirst(cell);
		Var *value;

		if (strcmp(column->name, name) != 0)
			continue;
		if (!OidIsValid(column->type))
			break;
		if (is_users(column->type) || is_users(column->collation))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("column \"%s\" has a type or a collation that is not built in", name));
		value = makeVar(1, column->number, column->type, column->typmod, column->collation, 0);
		return column->type == ANYENUMOID ? label_of(analysis, reference, value) : (Node *) value;
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN), errmsg("it has no column \"%s\"", name));
	pg_unreachable();
}

/* Also for the arrays and ranges of such a type. */
static bool
is_time_type(Oid type)
{
	Oid part;

	if (OidIsValid(part = get_element_type(type)) ||
		OidIsValid(part = get_multirange_range(type)) || OidIsValid(part = get_range_subtype(type)))
		return is_time_type(part);
	return type == DATEOID || type == TIMEOID || type == TIMETZOID || type == TIMESTAMPOID ||
		   type == TIMESTAMPTZOID;
}

/* A literal such as 'today' would have another value at each analysis. */
static void
refuse_relative_time(const Analysis *analysis, const Const *constant)
{
	static const char *const words[] = {"now", "today", "tomorrow", "yesterday"};
	ListCell *cell;

	foreach (cell, analysis->literals)
	{
		const A_Const *literal = lfirst(cell);

		if (literal->location != constant->location || literal->isnull ||
			!IsA(&literal->val, String) || !is_time_type(constant->consttype))
			continue;
		for (size_t i = 0; i < lengthof(words); i++)
			if (strcasestr(literal->val.sval.sval, words[i]) != NULL)
				ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("the time \"%s\" is not a constant", words[i]));
	}
}

static bool
is_forbidden_function(Oid function, void *unused)
{
	return is_users(function) || func_volatile(function) != PROVOLATILE_IMMUTABLE;
}

static bool
check_node(Node *node, void *analysis)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_List:
			return expression_tree_walker(node, check_node, analysis);
		case T_Const:
			refuse_relative_time(analysis, (const Const *) node);
			break;
		case T_CoerceViaIO:
			if (!IsA(((CoerceViaIO *) node)->arg, Var) ||
				exprType((Node *) ((CoerceViaIO *) node)->arg) != ANYENUMOID)
				refuse_construct();
			return false;
		case T_ArrayCoerceExpr: /* as for IN on a varchar */
		case T_ArrayExpr:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_CollateExpr:
		case T_DistinctExpr:
		case T_FuncExpr:
		case T_MinMaxExpr:
		case T_NullIfExpr:
		case T_NullTest:
		case T_OpExpr:
		case T_RelabelType:
		case T_RowCompareExpr:
		case T_RowExpr:
		case T_ScalarArrayOpExpr:
		case T_Var:
			break;
		default:
			refuse_construct();
	}
	if (is_users(exprType(node)) || is_users(exprCollation(node)) ||
		is_users(exprInputCollation(node)) ||
		check_functions_in_node(node, is_forbidden_function, NULL))
		refuse_construct();
	return expression_tree_walker(node, check_node, analysis);
}

static void
transform(Analysis *analysis)
{
	int level = encode_pin_settings_for_sql();
	Node *expression = filter_parse(analysis->filter->text);
	List *types = filter_nodes(expression, T_TypeName);
	ParseState *state = make_parsestate(NULL);
	ListCell *cell;

	(void) set_config_option("transform_null_equals", "off", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, ERROR, false);
	(void) set_config_option("array_nulls", "on", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
							 ERROR, false);

	/* A name without a schema can still be that of a temporary type. */
	foreach (cell, types)
		if (is_users(typenameTypeId(state, lfirst(cell))))
			refuse_construct();
	analysis->literals = filter_nodes(expression, T_A_Const);
	analysis->casts = filter_nodes(expression, T_TypeCast);
	state->p_pre_columnref_hook = resolve_column;
	state->p_ref_hook_state = analysis;
	expression = transformWhereClause(state, expression, EXPR_KIND_WHERE, "WHERE");
	assign_expr_collations(state, expression);
	free_parsestate(state);
	(void) check_node(expression, analysis);

	/* This computes the constant parts, which may fail. */
	analysis->result = (Node *) expression_planner((Expr *) expression);
	AtEOXact_GUC(false, level);
}

/* Raises any error again with the table's name, since a status shows only message and hint. */
static void
analyse(void *argument)
{
	Analysis *analysis = argument;
	MemoryContext context = CurrentMemoryContext;
	const char *table = qualified_table_name(analysis->filter->table);

	PG_TRY();
	{
		transform(analysis);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		if (error_is_passing(error))
			PG_RE_THROW();
		FlushErrorState();
		ereport(ERROR, errcode(error->sqlerrcode), errreason(REASON_INVALID_CONFIGURATION),
				errmsg(ROW_FILTER_OPTION " does not fit table %s: %s", table, error->message),
				errhint("Give the table another " ROW_FILTER_OPTION " with %s(). The filter "
						"\"true\" passes all rows.",
						capture_is_outbox(analysis->capture, analysis->filter->table)
							? "cdc_add_outbox"
							: "cdc_add_table"));
	}
	PG_END_TRY();
}

static FilterColumn *
column_at(TupleDesc columns, AttrNumber number, const char *name)
{
	Form_pg_attribute attribute =
		number <= columns->natts ? TupleDescAttr(columns, number - 1) : NULL;
	FilterColumn *column = palloc(sizeof(FilterColumn));

	*column = (FilterColumn){name, number};
	if (attribute != NULL && column_is_in_wal(attribute))
		*column = (FilterColumn){name, number, attribute->atttypid, attribute->atttypmod,
								 attribute->attcollation};
	column->type = filter_column_type(column->type, &column->typmod);
	return column;
}

/* The table's columns: first under the names that they are known to get, then under their own. */
static List *
columns_of(Oid relid, List *known)
{
	Relation table = RelationIdGetRelation(relid);
	List *columns = NIL;
	TupleDesc stored;
	ListCell *cell;

	if (!RelationIsValid(table))
		elog(ERROR, "could not open relation with OID %u", relid);
	stored = RelationGetDescr(table);
	foreach (cell, known)
		columns = lappend(columns, column_at(stored, ((const FilterColumn *) lfirst(cell))->number,
											 ((const FilterColumn *) lfirst(cell))->name));
	for (int i = 0; i < stored->natts; i++)
		columns = lappend(columns, column_at(stored, (AttrNumber) (i + 1),
											 pstrdup(NameStr(TupleDescAttr(stored, i)->attname))));
	RelationClose(table);
	return columns;
}

/* Whether the table has been dropped or removed, so that its options can no longer be changed. */
static bool
has_left(const Capture *capture, Oid table)
{
	const TableOptions *own = capture_find_table(capture, table);

	return !sorted_oids_have(capture->filter_columns->tables, table) ||
		   (own != NULL && !XLogRecPtrIsInvalid(own->removed_at));
}

Node *
filter_analyse(const Capture *capture, const TableFilter *filter, XLogRecPtr commit_lsn)
{
	const FilterColumns *latest = capture->filter_columns;
	List *known = latest ? filter_columns_of(latest, filter->table) : NIL;
	Analysis analysis = {capture, filter, columns_of(filter->table, known)};
	Reason label = reason_of_error();
	ErrorData *error;

	if (latest == NULL || !HistoricSnapshotActive() || commit_lsn >= latest->lsn)
	{
		analyse(&analysis);
		return analysis.result;
	}
	if ((error = subtransaction_catch(analyse, &analysis)) == NULL)
		return analysis.result;
	if (error_is_passing(error))
		ReThrowError(error);

	/* No repair could send an outbox's events, and a filter that fits no shape has to be mended. */
	if (!has_left(capture, filter->table))
	{
		analysis.columns = known;
		analyse(&analysis);
		if (capture_is_outbox(capture, filter->table))
		{
			error->hint = pstrdup("The filter is newer than these events. Set one that fits them "
								  "until they are delivered.");
			ReThrowError(error);
		}
	}
	(void) errreason(label);
	return NULL;
}

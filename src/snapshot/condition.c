/*
 * condition.c
 *		Parses the condition of a snapshot.
 *
 * The user's text is never pasted into a statement. The grammar reads it as a lone expression, and
 * the reader evaluates that against each row.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "parser/parse_clause.h"
#include "parser/parse_collate.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "utils/guc.h"
#include "utils/ruleutils.h"

#include "catalog/publication.h"
#include "compat.h"
#include "encode/server_text.h"
#include "snapshot/condition.h"

static void
refuse(Relation table, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
			errmsg("invalid condition for table %s", qualified_table_name(RelationGetRelid(table))),
			errdetail("%s", detail),
			errhint("Write one expression over its columns, as you would after WHERE."));
}

/*
 * An error context callback. It makes an error's position refer to the condition's text, where the
 * client would otherwise take it for a position in the calling statement.
 */
static void
point_into_text(void *text)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(text);
	}
}

/* Only a select list can expand a "*". In an expression the parser would take it for a name. */
static bool
is_bare_star(const Node *expression)
{
	return IsA(expression, ColumnRef) &&
		   IsA(linitial(((const ColumnRef *) expression)->fields), A_Star);
}

/*
 * Parses the text, and returns NULL unless it is exactly one expression. The grammar for PL/pgSQL's
 * expressions also takes a list, an alias, and any clause of a query.
 */
static Node *
lone_expression(const char *text)
{
	List *parsed = raw_parser(text, RAW_PARSE_PLPGSQL_EXPR);
	SelectStmt *select = castNode(SelectStmt, linitial_node(RawStmt, parsed)->stmt);
	SelectStmt *bare = makeNode(SelectStmt);
	const ResTarget *target;

	bare->targetList = select->targetList;
	bare->limitOption = select->limitOption;
	if (list_length(select->targetList) != 1 || !equal(select, bare))
		return NULL;
	target = linitial_node(ResTarget, select->targetList);
	return target->name == NULL && !is_bare_star(target->val) ? target->val : NULL;
}

/* Parses and analyses a condition over a table, which the text knows by the given name. */
static Node *
parse(const char *text, Relation table, const char *name)
{
	ErrorContextCallback context = {error_context_stack, point_into_text, unconstify(char *, text)};
	ParseState *state = make_parsestate(NULL);
	Node *expression;

	error_context_stack = &context;
	expression = lone_expression(text);
	if (expression == NULL)
		refuse(table, "It is not a single expression.");

	state->p_sourcetext = text;
	addNSItemToQuery(state,
					 addRangeTableEntryForRelation(state, table, AccessShareLock,
												   makeAlias(name, NIL), false, true),
					 false, true, true);
	expression = transformWhereClause(state, expression, EXPR_KIND_WHERE, "a snapshot's condition");
	if (state->p_hasSubLinks)
		refuse(table, "It has a subquery.");
	assign_expr_collations(state, expression);
	free_parsestate(state);
	error_context_stack = context.previous;
	return expression;
}

/*
 * Checks a user's text under the user's settings, and returns text that means the same under the
 * settings of a reader.
 */
char *
condition_normalize(const char *text, Relation table)
{
	const char *name = RelationGetRelationName(table);
	Node *expression = parse(text, table, name);
	int level = encode_pin_settings_for_sql();
	char *normalized = deparse_expression(
		expression, deparse_context_for(name, RelationGetRelid(table)), false, false);

	AtEOXact_GUC(false, level);
	return normalized;
}

/*
 * Prepares normalized text for evaluation. The table may be a partition of the one that the text
 * was written for, whose name is given.
 */
ExprState *
condition_prepare(const char *normalized, Relation table, const char *name, EState *executor)
{
	int level = encode_pin_settings_for_sql();
	Node *expression = parse(normalized, table, name);

	AtEOXact_GUC(false, level);
	return ExecPrepareQual(list_make1(compat_expand_virtual_columns(expression, table)), executor);
}

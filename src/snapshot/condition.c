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
#include "utils/guc.h"
#include "utils/ruleutils.h"

#include "catalog/publication.h"
#include "compat.h"
#include "encode/server_text.h"
#include "options/filter_syntax.h"
#include "snapshot/condition.h"

static void
refuse(Relation table, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
			errmsg("invalid condition for table %s", qualified_table_name(RelationGetRelid(table))),
			errdetail("%s", detail),
			errhint("Write one expression over its columns, as you would after WHERE."));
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

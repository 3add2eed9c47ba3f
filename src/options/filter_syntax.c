/*
 * filter_syntax.c
 *		Reads the text of row.filter, without the catalog.
 *
 * The text is never pasted into a statement. It may come from a role that is no superuser, and is
 * analysed by a worker that is one. Analysis already runs code, such as the constraints of a domain
 * in a literal, so whatever could name a user's object is refused here, before that.
 */
#include "postgres.h"

#include "common/keywords.h"
#include "lib/stringinfo.h"
#include "nodes/nodeFuncs.h"
#include "nodes/parsenodes.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "options/filter_syntax.h"

typedef struct NodeSearch
{
	NodeTag kind;
	List *found;
} NodeSearch;

void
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

/* Returns the level for AtEOXact_GUC(). */
static int
pin_scanner_settings(void)
{
	int level = NewGUCNestLevel();

	(void) set_config_option("standard_conforming_strings", "on", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, ERROR, false);
	(void) set_config_option("backslash_quote", "on", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
							 true, ERROR, false);
	return level;
}

/* Only a select list can expand a "*". In an expression the parser would take it for a name. */
static bool
is_bare_star(const Node *expression)
{
	return IsA(expression, ColumnRef) &&
		   IsA(linitial(((const ColumnRef *) expression)->fields), A_Star);
}

/* The grammar for PL/pgSQL's expressions also takes a list, an alias, and any clause of a query. */
Node *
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

Node *
filter_parse(const char *text)
{
	ErrorContextCallback context = {error_context_stack, point_into_text, unconstify(char *, text)};
	int level = pin_scanner_settings();
	Node *expression;

	error_context_stack = &context;
	expression = lone_expression(text);
	error_context_stack = context.previous;
	AtEOXact_GUC(false, level);
	return expression;
}

static bool
names_other_schema(const List *name)
{
	return list_length(name) > 2 ||
		   (list_length(name) == 2 && strcmp(strVal(linitial(name)), "pg_catalog") != 0);
}

static const char *
objection_to(const Node *node)
{
	const List *name = NIL;

	switch (nodeTag(node))
	{
		case T_ColumnRef:
			return list_length(((const ColumnRef *) node)->fields) == 1
					   ? NULL
					   : "Write each column alone, without its table.";
		case T_SubLink:
			return "It has a subquery.";
		case T_A_Expr:
			name = ((const A_Expr *) node)->name;
			break;
		case T_FuncCall:
			name = ((const FuncCall *) node)->funcname;
			break;
		case T_TypeName:
			name = ((const TypeName *) node)->names;
			break;
		case T_CollateClause:
			name = ((const CollateClause *) node)->collname;
			break;
		case T_A_ArrayExpr:
		case T_A_Const:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CoalesceExpr:
		case T_Integer:
		case T_List:
		case T_MinMaxExpr:
		case T_NullTest:
		case T_RowExpr:
		case T_TypeCast:
			break;
		default:
			return FILTER_MUST_BE_BUILT_IN;
	}
	return names_other_schema(name) ? FILTER_MUST_BE_BUILT_IN : NULL;
}

static bool
find_objection(Node *node, void *result)
{
	const char **objection = result;

	return node != NULL && ((*objection = objection_to(node)) != NULL ||
							raw_expression_tree_walker(node, find_objection, result));
}

const char *
filter_check(const char *text)
{
	Node *expression = filter_parse(text);
	const char *objection = NULL;

	if (expression == NULL)
		return "It is not a single expression.";
	(void) find_objection(expression, (void *) &objection);
	return objection;
}

static bool
gather_nodes(Node *node, void *argument)
{
	NodeSearch *search = argument;

	if (node == NULL)
		return false;
	if (nodeTag(node) == search->kind)
		search->found = lappend(search->found, node);
	return raw_expression_tree_walker(node, gather_nodes, search);
}

List *
filter_nodes(Node *expression, NodeTag kind)
{
	NodeSearch search = {kind};

	(void) gather_nodes(expression, &search);
	return search.found;
}

List *
filter_column_names(const char *text)
{
	List *names = filter_nodes(filter_parse(text), T_ColumnRef);
	ListCell *cell;

	foreach (cell, names)
		lfirst(cell) = strVal(linitial(lfirst_node(ColumnRef, cell)->fields));
	return names;
}

/* The scanner puts a zero byte after the token that it has just read. */
static size_t
length_of_first_token(const char *text)
{
	core_yy_extra_type state;
	core_yyscan_t scanner = scanner_init(text, &state, &ScanKeywords, ScanKeywordTokens);
	core_YYSTYPE value;
	YYLTYPE location;
	size_t length;

	(void) core_yylex(&value, &location, scanner);
	length = strlen(state.scanbuf);
	scanner_finish(scanner);
	return length;
}

static int
compare_locations(const ListCell *a, const ListCell *b)
{
	return lfirst_node(ColumnRef, a)->location - lfirst_node(ColumnRef, b)->location;
}

char *
filter_rename_column(const char *text, const char *old_name, const char *new_name)
{
	List *references = filter_nodes(filter_parse(text), T_ColumnRef);
	const char *rest = text;
	StringInfoData result;
	ListCell *cell;

	initStringInfo(&result);
	list_sort(references, compare_locations);
	foreach (cell, references)
	{
		const ColumnRef *reference = lfirst(cell);
		const char *start = text + reference->location;

		if (strcmp(strVal(linitial(reference->fields)), old_name) != 0 || start < rest)
			continue;
		appendBinaryStringInfo(&result, rest, (int) (start - rest));
		rest = start + length_of_first_token(start);

		/* Quotes may have been all that parted the name from a keyword. */
		appendStringInfo(&result, "%s%s%s",
						 start > text && isalpha((unsigned char) start[-1]) ? " " : "",
						 quote_identifier(new_name), isalpha((unsigned char) *rest) ? " " : "");
	}
	return rest == text ? NULL : psprintf("%s%s", result.data, rest);
}

/*
 * row_filter.c
 *		Tests rows against a table's filters, which have only built-in immutable functions.
 *
 * Where the replica identity has the columns that a filter reads, it means what it does in logical
 * replication: an update into it is an insert, and one out of it a delete.
 *
 * Otherwise the old row may be in the topic, unless the identity's columns alone rule that out. A
 * new row that passes then goes out as an update. One that does not, and any delete, goes out as a
 * delete that has the key and nothing else. That is all that is shown of a row outside the filter.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/guc.h"
#include "utils/ruleutils.h"

#include "common/transaction.h"
#include "compat.h"
#include "encode/server_text.h"
#include "plugin/filter_analysis.h"
#include "plugin/row_filter.h"
#include "plugin/table_key.h"

/* One of the conditions, all of which a row must meet. */
typedef struct Test
{
	ExprState *expression;
	List *positions; /* of the columns that it reads */
} Test;

struct RowFilter
{
	Oid table;
	List *tests;
	List *identity_tests; /* what those demand of the replica identity's columns */
	ExprContext *context;
	const char *description;
	bool has_option;
	bool is_too_new;
	bool sees_old_rows;
	Row key_row;
};

/* A filter may be written for an ancestor, whose columns can be in another order. */
static Node *
expression_for(Relation stored, Oid written_for, Node *expression)
{
	Relation owner = RelationIdGetRelation(written_for);
	bool has_whole_row;

	if (!RelationIsValid(owner))
		elog(ERROR, "could not open relation with OID %u", written_for);
	expression = map_variable_attnos(
		expression, 1, 0,
		compat_build_attrmap_by_name(RelationGetDescr(stored), RelationGetDescr(owner)), InvalidOid,
		&has_whole_row);
	RelationClose(owner);
	return expression;
}

static List *
positions_in(Node *expression)
{
	Bitmapset *columns = NULL;
	List *positions = NIL;

	pull_varattnos(expression, 1, &columns);
	for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
		positions = lappend_int(positions, member + FirstLowInvalidHeapAttributeNumber - 1);
	return positions;
}

static bool
is_within_identity(Relation stored, Node *expression)
{
	List *positions = positions_in(expression);
	ListCell *cell;

	foreach (cell, positions)
		if (!table_identity_has(
				stored,
				NameStr(TupleDescAttr(RelationGetDescr(stored), lfirst_int(cell))->attname)))
			return false;
	return true;
}

/*
 * A condition on the replica identity alone that holds whenever the expression does, or NULL.
 * Planning has moved each NOT below the ANDs and ORs.
 */
static Node *
identity_part(Relation stored, Node *expression)
{
	List *parts = NIL;
	ListCell *cell;

	if (is_within_identity(stored, expression))
		return expression;
	if (!is_andclause(expression) && !is_orclause(expression))
		return NULL;
	foreach (cell, ((BoolExpr *) expression)->args)
	{
		Node *part = identity_part(stored, lfirst(cell));

		if (part != NULL)
			parts = lappend(parts, part);
		else if (is_orclause(expression))
			return NULL;
	}
	if (parts == NIL)
		return NULL;
	return (Node *) (is_orclause(expression) ? make_orclause(parts) : make_ands_explicit(parts));
}

static Test *
test_for(Node *expression)
{
	Test *test = palloc(sizeof(Test));

	*test = (Test){ExecInitQual(list_make1(expression), NULL), positions_in(expression)};
	return test;
}

/* Takes a planned expression over the columns of "written_for". */
static void
add_test(RowFilter *filter, Relation stored, Oid written_for, Node *written)
{
	Node *expression = expression_for(stored, written_for, written);
	Node *part = identity_part(stored, expression);

	filter->tests = lappend(filter->tests, test_for(expression));
	if (part != NULL)
		filter->identity_tests = lappend(
			filter->identity_tests, part == expression ? llast(filter->tests) : test_for(part));
	filter->sees_old_rows &= part == expression;

	/* Reading a node tree drops its positions in the text. */
	filter->description = psprintf("%s%u %s ", filter->description, written_for,
								   nodeToString(stringToNode(nodeToString(written))));
}

/* The executor insists that a column has the type that the expression gives it. */
static TupleTableSlot *
slot_for(Relation stored)
{
	TupleDesc columns = CreateTupleDescCopy(RelationGetDescr(stored));

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		column->atttypid = filter_column_type(column->atttypid, &column->atttypmod);
	}
	return MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
}

RowFilter *
row_filter_create(const Capture *capture, Relation stored, Coverage coverage, XLogRecPtr commit_lsn)
{
	const PublicationFilter *published = coverage.filter;
	List *options = capture_row_filters(capture, RelationGetRelid(stored), coverage.topmost);
	RowFilter *filter;
	ListCell *cell;

	if (options == NIL && (published == NULL || published->rows == NULL))
		return NULL;
	filter = palloc(sizeof(RowFilter));
	*filter = (RowFilter){RelationGetRelid(stored), .description = "", .has_option = options != NIL,
						  .sees_old_rows = true,
						  .key_row = row_create(RelationGetNumberOfAttributes(stored))};
	filter->context = CreateStandaloneExprContext();
	filter->context->ecxt_scantuple = slot_for(stored);
	if (published != NULL && published->rows != NULL)
		add_test(filter, stored, published->table,
				 (Node *) expression_planner(stringToNode(published->rows)));
	foreach (cell, options)
	{
		const TableFilter *option = lfirst(cell);
		Node *expression = filter_analyse(capture, option, commit_lsn);

		if (expression != NULL)
			add_test(filter, stored, option->table, expression);
		filter->is_too_new |= expression == NULL;
	}
	return filter;
}

const char *
row_filter_describe(const RowFilter *filter)
{
	if (filter == NULL)
		return "";
	return filter->is_too_new ? "too new" : filter->description;
}

char *
row_filter_publication_text(const PublicationFilter *filter)
{
	int guc_level = encode_pin_settings_for_sql();
	char *text = deparse_expression(stringToNode(filter->rows),
									deparse_context_for("row", filter->table), false, false);

	AtEOXact_GUC(true, guc_level);
	return text;
}

bool
row_filter_reads(const RowFilter *filter, int position)
{
	ListCell *cell;

	if (filter != NULL)
		foreach (cell, filter->tests)
			if (list_member_int(((const Test *) lfirst(cell))->positions, position))
				return true;
	return false;
}

bool
row_filter_is_too_new(const RowFilter *filter)
{
	return filter->is_too_new;
}

bool
row_filter_sees_old_rows(const RowFilter *filter)
{
	return filter->sees_old_rows;
}

void
row_filter_refuse_unasked_keys(const RowFilter *filter, int operations)
{
	const char *name;

	if (!row_filter_shows_keys(filter, operations) || filter->has_option)
		return;
	name = qualified_table_name(filter->table);
	ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE), errreason(REASON_EVENT_BLOCKED),
			errmsg("the publication's WHERE for table %s reads a column that its replica identity "
				   "lacks",
				   name),
			errhint("Give the table the same condition as its " ROW_FILTER_OPTION ", which sends "
					"deletes with the keys of rows outside it. To avoid those for later changes, "
					"run ALTER TABLE %s REPLICA IDENTITY FULL.",
					name));
}

/* Tests the values in the slot. An error loses its message, which may quote one of them. */
static bool
evaluate(const RowFilter *filter, const Test *test)
{
	MemoryContext context = CurrentMemoryContext;
	volatile bool passes = false;

	ExecStoreVirtualTuple(filter->context->ecxt_scantuple);
	PG_TRY();
	{
		passes = ExecQualAndReset(test->expression, filter->context);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		if (error_is_passing(error))
			PG_RE_THROW();
		FlushErrorState();
		ereport(ERROR, errcode(error->sqlerrcode), errreason(REASON_EVENT_BLOCKED),
				errmsg("the row filter of table %s has failed on a row (SQLSTATE %s)",
					   qualified_table_name(filter->table), unpack_sql_state(error->sqlerrcode)),
				errhint("If it is the option " ROW_FILTER_OPTION
						", set one that cannot fail, for example with CASE."));
	}
	PG_END_TRY();
	return passes;
}

/* Only a dead letter or a spooled change can come this far without such a value. */
static void
refuse_lacking_row(const RowFilter *filter)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errreason(REASON_EVENT_BLOCKED),
			errmsg("an event lacks a large value that the row filter of table %s reads",
				   qualified_table_name(filter->table)),
			errhint("Leave the event out, and let a repair send its row."));
}

/*
 * For a row from the WAL, which lacks an unchanged TOASTed value. The old row may supply it. A null
 * there means that the column is outside the replica identity.
 */
static bool
test_logged_row(const RowFilter *filter, const Test *test, const Row *row, const Row *old_row)
{
	TupleTableSlot *slot = ExecClearTuple(filter->context->ecxt_scantuple);
	ListCell *cell;

	foreach (cell, test->positions)
	{
		int position = lfirst_int(cell);
		const Row *source = row;

		if (row_lacks_value(row, slot->tts_tupleDescriptor, position) && old_row != NULL &&
			!old_row->nulls[position])
			source = old_row;
		if (row_lacks_value(source, slot->tts_tupleDescriptor, position))
			refuse_lacking_row(filter);
		slot->tts_values[position] = source->values[position];
		slot->tts_isnull[position] = source->nulls[position];
	}
	return evaluate(filter, test);
}

bool
row_filter_passes(RowFilter *filter, const Row *row)
{
	ListCell *test;
	ListCell *cell;

	if (filter == NULL)
		return true;
	Assert(!filter->is_too_new);
	foreach (test, filter->tests)
	{
		TupleTableSlot *slot = ExecClearTuple(filter->context->ecxt_scantuple);

		foreach (cell, ((const Test *) lfirst(test))->positions)
		{
			slot->tts_values[lfirst_int(cell)] = row->values[lfirst_int(cell)];
			slot->tts_isnull[lfirst_int(cell)] = row->nulls[lfirst_int(cell)];
		}
		if (!evaluate(filter, lfirst(test)))
			return false;
	}
	return true;
}

static bool
new_row_passes(const RowFilter *filter, const Change *change)
{
	const Row *row = change->tested_row ? change->tested_row : change->new_row;
	ListCell *cell;

	foreach (cell, filter->tests)
		if (!test_logged_row(filter, lfirst(cell), row, change->old_row))
			return false;
	return true;
}

/* Takes a row that has the old values of the replica identity. */
static bool
old_row_may_have_passed(const RowFilter *filter, const Row *identity)
{
	ListCell *cell;

	foreach (cell, filter->identity_tests)
		if (!test_logged_row(filter, lfirst(cell), identity, NULL))
			return false;
	return true;
}

/* A row with nulls for all but the key, which has its old values where the WAL has those. */
static const Row *
key_alone(RowFilter *filter, const ColumnSet *key, const Change *change)
{
	Row *row = &filter->key_row;

	memset(row->nulls, true, filter->context->ecxt_scantuple->tts_tupleDescriptor->natts);
	for (int i = 0; i < key->count; i++)
	{
		int position = key->columns[i].position;
		const Row *source = change->old_row;

		if (source == NULL || (source->nulls[position] && change->new_row != NULL))
			source = change->new_row;
		row->values[position] = source->values[position];
		row->nulls[position] = source->nulls[position];
	}
	return row;
}

bool
row_filter_apply(RowFilter *filter, const ColumnSet *key, Change *change)
{
	/* An update has an old row only if it may have changed the replica identity. */
	const Row *identity = change->old_row ? change->old_row : change->new_row;
	bool passes;

	if (change->operation == OPERATION_TRUNCATE)
		return true;
	if (identity == NULL)
		return false;
	Assert(!filter->is_too_new);
	passes = change->new_row != NULL && new_row_passes(filter, change);
	if (change->operation == OPERATION_INSERT ||
		(change->old_row == NULL && (passes || filter->sees_old_rows)))
		return passes;
	if (!old_row_may_have_passed(filter, identity))
	{
		change->operation = OPERATION_INSERT;
		return passes;
	}
	if (passes)
		return true;
	if (!filter->sees_old_rows)
	{
		if (key->count == 0)
			return false;
		change->old_row = key_alone(filter, key, change);
	}
	change->operation = OPERATION_DELETE;
	change->new_row = NULL;
	return true;
}

/*
 * row_filter.c
 *		A publication's row filter, with the meaning that it has in logical replication.
 *
 * PostgreSQL allows only built-in immutable functions in one, so it is safe to evaluate while
 * decoding.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "plugin/row_filter.h"

struct RowFilter
{
	Oid table;
	ExprState *test;
	ExprContext *context;
	List *positions;		/* of the columns that it reads */
	bool identity_suffices; /* old rows have them all */
	bool needs_old_rows;	/* updates or deletes are published */
};

/* A filter may be written for an ancestor, whose columns can be in another order. */
static Node *
expression_for(Relation stored, const PublicationFilter *publication)
{
	Node *expression = stringToNode(publication->rows);
	Relation owner = RelationIdGetRelation(publication->table);
	bool has_whole_row;

	if (!RelationIsValid(owner))
		elog(ERROR, "could not open relation with OID %u", publication->table);
	expression = map_variable_attnos(
		expression, 1, 0,
		compat_build_attrmap_by_name(RelationGetDescr(stored), RelationGetDescr(owner)), InvalidOid,
		&has_whole_row);
	RelationClose(owner);
	return expression;
}

/* RelationGetIdentityKeyBitmap() takes no lock on the index, and so is safe only while decoding. */
static Bitmapset *
identity_columns(Relation table)
{
	return HistoricSnapshotActive()
			   ? RelationGetIdentityKeyBitmap(table)
			   : RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_IDENTITY_KEY);
}

RowFilter *
row_filter_create(Relation stored, const PublicationFilter *publication, int operations)
{
	RowFilter *filter;
	Node *expression;
	Bitmapset *columns = NULL;

	if (publication == NULL || publication->rows == NULL)
		return NULL;
	expression = expression_for(stored, publication);
	pull_varattnos(expression, 1, &columns);

	filter = palloc0(sizeof(RowFilter));
	filter->table = RelationGetRelid(stored);
	filter->test = ExecInitQual(list_make1(expression_planner((Expr *) expression)), NULL);
	filter->context = CreateStandaloneExprContext();
	filter->context->ecxt_scantuple =
		MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(stored)), &TTSOpsVirtual);
	for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
		filter->positions =
			lappend_int(filter->positions, member + FirstLowInvalidHeapAttributeNumber - 1);
	filter->identity_suffices = stored->rd_rel->relreplident == REPLICA_IDENTITY_FULL ||
								bms_is_subset(columns, identity_columns(stored));
	filter->needs_old_rows = (operations & OPERATIONS_NEEDING_IDENTITY) != 0;
	return filter;
}

/*
 * PostgreSQL refuses such an update or delete itself, but only if the publication publishes that
 * operation, and a publication that a pipeline has made does not.
 */
static void
refuse_change(const RowFilter *filter)
{
	const char *name = qualified_table_name(filter->table);

	ereport(
		ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE), errreason(REASON_EVENT_BLOCKED),
		errmsg("the row filter of table %s reads a column that its replica identity lacks", name),
		errhint("For later changes, run ALTER TABLE %s REPLICA IDENTITY FULL.%s", name,
				filter->needs_old_rows
					? " To pass over all updates and deletes, set skipped.operations."
					: ""));
}

static bool
test_row(RowFilter *filter, const Row *row, const Row *old_row)
{
	TupleTableSlot *slot = ExecClearTuple(filter->context->ecxt_scantuple);
	ListCell *cell;

	foreach (cell, filter->positions)
	{
		int position = lfirst_int(cell);
		const Row *source = row;

		/*
		 * The WAL lacks an unchanged TOASTed value, so the old row supplies it. A null there means
		 * that the column is outside the replica identity.
		 */
		if (row_lacks_value(row, slot->tts_tupleDescriptor, position))
			source = old_row != NULL && !old_row->nulls[position] ? old_row : NULL;
		if (source == NULL || row_lacks_value(source, slot->tts_tupleDescriptor, position))
		{
			refuse_change(filter);
			pg_unreachable();
		}
		slot->tts_values[position] = source->values[position];
		slot->tts_isnull[position] = source->nulls[position];
	}
	ExecStoreVirtualTuple(slot);
	return ExecQualAndReset(filter->test, filter->context);
}

bool
row_filter_reads(const RowFilter *filter, int position)
{
	return filter != NULL && list_member_int(filter->positions, position);
}

bool
row_filter_passes(RowFilter *filter, const Row *row)
{
	return filter == NULL || test_row(filter, row, NULL);
}

bool
row_filter_apply(RowFilter *filter, Change *change)
{
	bool passed;
	bool passes;

	if (change->operation == OPERATION_TRUNCATE)
		return true;
	if (change->operation != OPERATION_INSERT && !filter->identity_suffices)
	{
		if (filter->needs_old_rows)
			refuse_change(filter);

		/*
		 * Updates and deletes are skipped, so all that can be published is the insert under a new
		 * key. That depends on the new row alone.
		 */
		return change->new_row != NULL && test_row(filter, change->new_row, change->old_row);
	}
	if (change->old_row == NULL || change->new_row == NULL)
		return (change->old_row == NULL && change->new_row == NULL) ||
			   test_row(filter, change->new_row ? change->new_row : change->old_row, NULL);

	passed = test_row(filter, change->old_row, NULL);
	passes = test_row(filter, change->new_row, change->old_row);
	if (passes && !passed)
		change->operation = OPERATION_INSERT;
	if (passed && !passes)
	{
		change->operation = OPERATION_DELETE;
		change->new_row = NULL;
	}
	return passed || passes;
}

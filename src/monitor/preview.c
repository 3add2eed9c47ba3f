/*
 * preview.c
 *		Shows what a table's rows would become, by giving them to the routing of a snapshot.
 *
 * The rows come from an ordinary query with the caller's rights, so PostgreSQL itself applies
 * grants and row security. It selects every column that the caller may read. Routing never sees
 * the others, and a table whose records need one of them is refused.
 *
 * The query runs under the session's settings, on which a policy may depend. Only routing runs
 * under those of a worker.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/relation.h"
#include "access/sysattr.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "encode/server_text.h"
#include "monitor/preview.h"
#include "monitor/viewed_table.h"

#define ROWS_PER_FETCH 100

typedef struct Preview
{
	RecordSink sink; /* first, so that the sink's callback can find the rest */
	RecordTextCallback *callback;
	void *argument;
	ViewedTable table;
	List *selected; /* the names of the query's columns, after the first, which is the leaf */
	Router *router;
	SnapshotRead read;
	MemoryContext row_context;

	/* The table that the last row was stored in. */
	Oid leaf;
	const CachedRelation *routing; /* NULL if it is not captured */
	RecordPrinter *printer;
	int *sources; /* for each position in its Row, a column of the query; or 0 if none is needed */
} Preview;

static void
show_record(RecordSink *sink, const Record *record)
{
	Preview *preview = (Preview *) sink;
	List *headers = NIL;
	RecordText text;

	for (int i = 0; i < record->header_count; i++)
		headers = lappend(headers, unconstify(RecordHeader *, &record->headers[i]));
	text = record_print(preview->printer, record, headers);
	preview->callback(&text, preview->argument);
}

static char *
build_query(Preview *preview)
{
	const ViewedTable *table = &preview->table;
	TupleDesc columns = RelationGetDescr(table->relation);
	bool has_leaves = find_inheritance_children(table->oid, NoLock) != NIL;
	StringInfoData sql;

	if (has_leaves && !viewed_table_may_select(table, TableOidAttributeNumber))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for column \"tableoid\" of table %s", table->name),
				errdetail("A row's records depend on the partition or child that holds it."),
				errhint("The table's owner can grant SELECT on that column."));
	initStringInfo(&sql);
	appendStringInfo(&sql, "SELECT %s",
					 has_leaves ? "tableoid" : psprintf("'%u'::pg_catalog.oid", table->oid));
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (!column_is_in_wal(column) || !viewed_table_may_select(table, column->attnum))
			continue;
		preview->selected = lappend(preview->selected, pstrdup(NameStr(column->attname)));
		appendStringInfo(&sql, ", %s", quote_identifier(NameStr(column->attname)));
	}
	appendStringInfo(&sql, " FROM %s%s", has_leaves ? "" : "ONLY ", table->name);
	return sql.data;
}

/* Asterisks stand for any value, even a null, so they need none. */
static List *
add_position(List *positions, const RoutedColumn *column)
{
	return column->mask != NULL && column->mask->constant != 0
			   ? positions
			   : lappend_int(positions, column->position);
}

/* The positions in a Row of the values that its records are made from. */
static List *
positions_shown(const CachedRelation *routing)
{
	List *positions = routing->outbox ? outbox_positions(routing->outbox) : NIL;
	ListCell *cell;

	for (const RoutedTable *table = routing->table; table != NULL; table = table->shared)
	{
		List *in_headers = header_rules_columns(table->headers);

		for (int i = 0; i < table->row.count; i++)
			positions = add_position(positions, &table->row.columns[i]);
		for (int i = 0; i < table->key.count; i++)
			positions = add_position(positions, &table->key.columns[i]);
		foreach (cell, in_headers)
			positions = add_position(positions, lfirst(cell));
	}
	return positions;
}

static int
source_of(const Preview *preview, int position)
{
	const char *name = get_attname(preview->leaf, (AttrNumber) (position + 1), false);
	int index = index_of_name(preview->selected, name);

	if (index >= 0)
		return index + 2;
	if (get_attnum(preview->table.oid, name) == InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("the records of child %s need its column \"%s\", which %s lacks",
					   qualified_table_name(preview->leaf), name, preview->table.name),
				errhint("Name the child to see its records."));
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for column \"%s\" of table %s", name, preview->table.name),
			errdetail("The pipeline's records, or its row filter, depend on that column."),
			errhint("The table's owner can grant SELECT on it."));
}

/* An invalidation may rebuild the routing at any look-up, so there is one for each run of rows. */
static void
enter_leaf(Preview *preview, Oid leaf)
{
	const CachedRelation *routing = viewed_table_routing(&preview->table, leaf);
	List *shown;

	preview->leaf = preview->read.row.leaf_table = leaf;
	if ((preview->routing = routing) == NULL)
		return;
	shown = positions_shown(routing);
	preview->printer = record_printer_create(routing->table, preview->table.capture->options);
	preview->sources = palloc0(routing->column_count * sizeof(int));
	for (int i = 0; i < routing->column_count; i++)
		if (list_member_int(shown, i) || row_filter_reads(routing->row_filter, i))
			preview->sources[i] = source_of(preview, i);
}

/* Routing would take a pointer into the TOAST table for a value that the WAL lacks. */
static const Row *
read_row(const Preview *preview, HeapTuple tuple, TupleDesc columns)
{
	const Row *row = &preview->routing->new_row;

	for (int i = 0; i < preview->routing->column_count; i++)
	{
		int source = preview->sources[i];

		row->nulls[i] = true;
		if (source != 0)
			row->values[i] = SPI_getbinval(tuple, columns, source, &row->nulls[i]);
		if (!row->nulls[i] && TupleDescAttr(columns, source - 1)->attlen == -1 &&
			VARATT_IS_EXTERNAL(DatumGetPointer(row->values[i])))
			row->values[i] = PointerGetDatum(
				detoast_external_attr((struct varlena *) DatumGetPointer(row->values[i])));
	}
	return row;
}

/* Returns false if the pipeline leaves the row out. */
static bool
show_row(Preview *preview, HeapTuple tuple, TupleDesc columns)
{
	bool is_null;
	Oid leaf = DatumGetObjectId(SPI_getbinval(tuple, columns, 1, &is_null));
	MemoryContext previous;
	const Row *row;
	bool passes;

	if (leaf != preview->leaf)
		enter_leaf(preview, leaf);
	if (preview->routing == NULL)
		return false;
	previous = MemoryContextSwitchTo(preview->row_context);
	row = read_row(preview, tuple, columns);

	/* A format may make an event's id from the row's version, so each row gets another. */
	preview->read.row.xmin++;
	passes =
		row_filter_passes(preview->routing->row_filter, row) && router_begin_row(preview->router);
	if (passes)
	{
		relation_route_snapshot(preview->routing, preview->router, row);
		router_end_change(preview->router);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextReset(preview->row_context);
	return passes;
}

/* Whatever is wrong with the table's routing comes out here, even if it has no rows. */
static void
begin_routing(Preview *preview)
{
	int guc_level = encode_pin_settings_locally();

	preview->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "cdc_preview row", ALLOCSET_DEFAULT_SIZES);
	preview->read = (SnapshotRead){GetCurrentTimestamp(), .marker = MARKER_TRUE};
	preview->router =
		router_create(preview->table.capture, preview->table.database_name, &preview->sink);
	router_begin_snapshot(preview->router, &preview->read);
	if (preview->table.relation->rd_rel->relkind == RELKIND_RELATION)
		enter_leaf(preview, preview->table.oid);
	AtEOXact_GUC(true, guc_level);
}

void
preview_table(const Pipeline *pipeline, Oid table, int rows, RecordTextCallback *callback,
			  void *argument)
{
	Preview preview = {{.enqueue = show_record}, callback, argument};
	const char *query;
	Portal cursor;

	/* Everything is allocated in SPI's context, and ends with it. */
	if (SPI_connect() != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect failed");
	preview.table = viewed_table_open(pipeline, table);
	query = build_query(&preview);
	begin_routing(&preview);
	cursor = SPI_cursor_open_with_args(NULL, query, 0, NULL, NULL, NULL, true,
									   CURSOR_OPT_NO_SCROLL | CURSOR_OPT_FAST_PLAN);
	while (rows > 0)
	{
		SPITupleTable *fetched;
		int guc_level;

		SPI_cursor_fetch(cursor, true, ROWS_PER_FETCH);
		if ((fetched = SPI_tuptable)->numvals == 0)
			break;
		guc_level = encode_pin_settings_locally();
		for (uint64 i = 0; i < fetched->numvals && rows > 0; i++)
			rows -= show_row(&preview, fetched->vals[i], fetched->tupdesc);
		AtEOXact_GUC(true, guc_level);
		SPI_freetuptable(fetched);
	}
	SPI_cursor_close(cursor);
	relation_close(preview.table.relation, NoLock);
	SPI_finish();
}

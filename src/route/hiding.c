/*
 * hiding.c
 *		Remembers what a pipeline hides now, so that it stays hidden whatever changes next.
 *
 * Options match columns and tables by name, so a match would end when the name or the option
 * changes. Every SQL function and every kind of DDL that can cause that comes here first, to store
 * the current matches, and again afterwards, to store them under the new names.
 *
 * What is stored includes what was remembered already. So a match passes from a table to the next
 * table that takes its name, and from there to that table's later names.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/dropped_columns.h"
#include "catalog/horizon.h"
#include "options/name_list.h"
#include "route/column.h"
#include "route/hiding.h"

/* The state of remember(), for one table. */
typedef struct Remembering
{
	const ColumnFilter *filter;
	const char *table_name;
	List *stored; /* the table's matches in the catalog */
	List *fresh;  /* the matches to add there */
} Remembering;

List *
hiding_with_descendants(List *tables)
{
	HASHCTL layout = {
		.keysize = sizeof(Oid), .entrysize = sizeof(Oid), .hcxt = CurrentMemoryContext};
	HTAB *seen =
		hash_create("outbox_cdc tables", 16, &layout, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	List *all = NIL;
	ListCell *cell;
	ListCell *member;

	foreach (cell, tables)
	{
		List *members;

		/* A dropped table keeps its options until the slot has passed its last change. */
		if (get_rel_name(lfirst_oid(cell)) == NULL)
			continue;
		members = find_all_inheritors(lfirst_oid(cell), NoLock, NULL);
		foreach (member, members)
		{
			bool found;

			(void) hash_search(seen, &lfirst_oid(member), HASH_ENTER, &found);
			if (!found)
				all = lappend_oid(all, lfirst_oid(member));
		}
	}
	hash_destroy(seen);
	return all;
}

List *
hiding_all_tables(const Capture *capture)
{
	const TableSelection *selection = capture_selection(capture);
	List *tables = selection ? publication_tables(selection) : NIL;
	ListCell *cell;

	foreach (cell, capture->table_options)
		tables = lappend_oid(tables, ((const TableOptions *) lfirst(cell))->table);
	return hiding_with_descendants(tables);
}

List *
hiding_captured_among(const Capture *capture, List *tables)
{
	const TableSelection *selection = capture_selection(capture);
	List *captured = NIL;
	ListCell *cell;

	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);

		if (capture_find_table(capture, table) != NULL ||
			(selection != NULL &&
			 OidIsValid(publication_coverage(selection, table, table_ancestors(table)).topmost)))
			captured = lappend_oid(captured, table);
	}
	return captured;
}

List *
hiding_tables_in_schema(Oid schema)
{
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(classes, 0, NULL);
	List *tables = NIL;
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);

		if ((class->relkind == RELKIND_RELATION || class->relkind == RELKIND_PARTITIONED_TABLE) &&
			class->oid >= FirstNormalObjectId && class->relpersistence != RELPERSISTENCE_TEMP &&
			(!OidIsValid(schema) || class->relnamespace == schema))
			tables = lappend_oid(tables, class->oid);
	}
	table_endscan(scan);
	table_close(classes, AccessShareLock);
	return tables;
}

static HiddenMatch *
copy_of(HiddenMatch match)
{
	HiddenMatch *copy = palloc(sizeof(HiddenMatch));

	*copy = match;
	return copy;
}

/*
 * Whether the catalog has the match already. For an exclusion, any stored exclusion of the column
 * will do. Of its masks only the last counts, since a mask that hides less is never stored later.
 */
static bool
is_stored(const Remembering *work, const HiddenMatch *wanted)
{
	bool is_mask = option_is_mask(wanted->option);
	bool stored = false;
	ListCell *cell;

	foreach (cell, work->stored)
	{
		const HiddenMatch *match = lfirst(cell);

		if (match->table == wanted->table &&
			(wanted->column == 0 || match->column == wanted->column) &&
			strcmp(match->column_name, wanted->column_name) == 0 &&
			strcmp(match->table_name, wanted->table_name) == 0 &&
			option_is_mask(match->option) == is_mask)
			stored = !is_mask || (strcmp(match->option, wanted->option) == 0 &&
								  match->in_keys == wanted->in_keys);
	}
	return stored;
}

/* Notes a match twice: by OID and number, to follow renaming, and by name, for successors. */
static void
note_match(Remembering *work, const char *option, const char *name, AttrNumber number, bool in_keys)
{
	HiddenMatch by_number = {0,		 option, work->table_name, name, work->filter->table,
							 number, in_keys};
	HiddenMatch by_name = {0, option, work->table_name, name, InvalidOid, 0, in_keys};

	if (option != NULL && !is_stored(work, &by_number))
		work->fresh = lappend(work->fresh, copy_of(by_number));
	if (option != NULL && !is_stored(work, &by_name))
		work->fresh = lappend(work->fresh, copy_of(by_name));
}

static void
note_column(Remembering *work, ColumnHiding hiding, const char *name, AttrNumber number)
{
	note_match(work, hiding.exclusion, name, number, false);
	note_match(work, hiding.mask, name, number, hiding.in_keys);
}

/* Whether "less" would show something of a column that "more" hides. */
static bool
hides_less(ColumnHiding less, ColumnHiding more)
{
	if (less.exclusion != NULL || more.exclusion != NULL)
		return less.exclusion == NULL;
	return more.mask != NULL &&
		   (less.mask == NULL || strcmp(less.mask, more.mask) != 0 || less.in_keys != more.in_keys);
}

/* NULL for a column that is not hidden. Two texts are equal if the records are. */
static const char *
hiding_to_text(ColumnHiding hiding)
{
	if (hiding.exclusion != NULL)
		return "excluded";
	return hiding.mask ? psprintf("%s%s", hiding.mask, hiding.in_keys ? " in keys" : "") : NULL;
}

/*
 * Returns whether the column is newly hidden. Call it before the filter's new matches are stored,
 * as memory then has what the old ones hid.
 */
static bool
note_if_newly_hidden(const Capture *capture, const ColumnFilter *filter, DroppedColumn column,
					 MatchCause cause)
{
	ColumnFilter by_memory = *filter;
	ColumnHiding before;

	by_memory.options = NIL;
	before = column_filter_hiding(&by_memory, column.name);
	if (!hides_less(before, column_filter_hiding(filter, column.name)))
		return false;
	if (cause == MATCH_BY_CALL)
		newly_hidden_store(capture->name, (NewlyHidden){filter->table, column.name,
														hiding_to_text(before), column.lsn});
	return true;
}

/* Spooled records may still have the columns that the table has dropped. */
static void
note_newly_hidden(const Capture *capture, const ColumnFilter *filter, MatchCause cause)
{
	List *dropped = cause == MATCH_BY_CALL ? dropped_columns_of(filter->table) : NIL;
	bool hides_more = false;
	char *name;
	ListCell *cell;

	for (AttrNumber number = 1; (name = get_attname(filter->table, number, true)) != NULL; number++)
		if (get_attnum(filter->table, name) == number)
			hides_more |= note_if_newly_hidden(capture, filter, (DroppedColumn){name}, cause);
	foreach (cell, dropped)
		(void) note_if_newly_hidden(capture, filter, *(DroppedColumn *) lfirst(cell), cause);
	if (hides_more)
		horizon_move(capture->name, filter->table,
					 cause == MATCH_BY_CALL ? HORIZON_OPTIONS : HORIZON_DDL);
}

/* Stores the table's matches. Returns the columns of which the options alone would show more. */
static List *
remember(Hidden *hidden, const ColumnFilter *filter, MatchCause cause)
{
	Remembering work = {filter, plain_table_name(filter->table)};
	ColumnFilter by_options = *filter;
	ColumnFilter by_memory = *filter;
	List *names = NIL;
	List *held = NIL;
	char *name;
	ListCell *cell;

	by_options.remembered = by_memory.options = NIL;
	if (filter->remembered != NIL)
		work.stored = hidden_columns(hidden, filter->table, work.table_name);
	for (AttrNumber number = 1; (name = get_attname(filter->table, number, true)) != NULL; number++)
	{
		ColumnHiding hiding;

		/* Skip dropped columns, for which get_attname() has a name that get_attnum() lacks. */
		if (get_attnum(filter->table, name) != number)
			continue;
		names = lappend(names, name);
		hiding = column_filter_hiding(filter, name);
		note_column(&work, hiding, name, number);
		if (filter->remembered != NIL &&
			hides_less(column_filter_hiding(&by_options, name), hiding))
			held = lappend(held, psprintf("%s.%s", work.table_name, name));
	}

	/* Keep the names that no column has now, since a column may come back under one. */
	foreach (cell, filter->remembered)
	{
		name = unconstify(char *, ((const HiddenMatch *) lfirst(cell))->column_name);
		if (index_of_name(names, name) >= 0)
			continue;
		names = lappend(names, name);
		note_column(&work, column_filter_hiding(&by_memory, name), name, 0);
	}
	hidden_add(hidden, work.fresh, cause);
	return held;
}

void
hiding_remember_filter(const Capture *capture, const ColumnFilter *filter)
{
	if (capture->hidden != NULL)
		(void) remember(capture->hidden, filter, MATCH_FOUND);
}

/*
 * Returns the filter whose matches are to be remembered for a table.
 *
 * A table that is not captured may be captured later, so what names its columns is remembered. But
 * an include list that leaves out such a table's columns says nothing about them. Nor does one that
 * lists the columns of a table's partitions in place of its own.
 */
static ColumnFilter
filter_for(const Capture *capture, const TableSelection *selection, Oid table)
{
	List *ancestors = table_ancestors_under(capture->options, table);
	Oid topmost =
		selection ? publication_coverage(selection, table, ancestors).topmost : InvalidOid;
	Oid captured_as = OidIsValid(topmost) ? topmost : llast_oid(lcons_oid(table, ancestors));
	ColumnFilter filter =
		column_filter_for(table, NULL, capture_table_options(capture, captured_as));

	column_filter_add_own_options(&filter, capture, captured_as);
	filter.ignores_include_lists =
		!OidIsValid(topmost) && capture_find_table(capture, table) == NULL;

	/*
	 * The plugin on its own gets here with today's names. An include list may well use the names
	 * that older changes have, and remembering it now would hide those columns.
	 */
	filter.ignores_include_lists |= capture->pipeline_id == NULL;
	if (get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE)
	{
		List *leaves = table_leaves(table);
		ListCell *cell;

		foreach (cell, leaves)
			filter.partition_names =
				lappend(filter.partition_names, plain_table_name(lfirst_oid(cell)));
	}
	return filter;
}

List *
hiding_remember(const Capture *capture, List *tables, MatchCause cause)
{
	MemoryContext caller = CurrentMemoryContext;
	const TableSelection *selection;
	MemoryContext scratch;
	List *held = NIL;
	ListCell *cell;

	if (capture->hidden == NULL)
		return NIL;
	selection = capture_selection(capture);
	scratch = AllocSetContextCreate(caller, "outbox_cdc hiding", ALLOCSET_DEFAULT_SIZES);
	foreach (cell, tables)
	{
		ColumnFilter filter;
		List *columns;
		ListCell *column;

		CHECK_FOR_INTERRUPTS();
		if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(lfirst_oid(cell))))
			continue;
		MemoryContextSwitchTo(scratch);
		filter = filter_for(capture, selection, lfirst_oid(cell));
		if (cause != MATCH_FOUND)
			note_newly_hidden(capture, &filter, cause);
		columns = remember(capture->hidden, &filter, cause);
		MemoryContextSwitchTo(caller);
		foreach (column, columns)
			held = lappend(held, pstrdup(lfirst(column)));
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	return held;
}

bool
hiding_is_undone(const Pipeline *pipeline, const NewlyHidden *hidden)
{
	const Capture *capture;
	const TableSelection *selection;
	ColumnFilter filter;
	const char *now;

	if (!OidIsValid(hidden->table))
	{
		now = capture_hiding_settings(pipeline);
		return now[0] == '\0' || strcmp(now, hidden->before) == 0;
	}
	if (get_rel_name(hidden->table) == NULL)
		return false;
	capture = capture_for_hiding(pipeline, list_make1_oid(hidden->table));
	selection = capture_require_selection(capture);
	if (hidden->column == NULL && hidden->before != NULL)
	{
		now = capture_row_filter_text(capture, selection, hidden->table);
		return now == NULL || strcmp(now, hidden->before) == 0;
	}
	if (hidden->column == NULL)
		return OidIsValid(publication_topmost(selection, hidden->table));
	filter = filter_for(capture, selection, hidden->table);
	now = hiding_to_text(column_filter_hiding(&filter, hidden->column));
	return now == NULL || (hidden->before != NULL && strcmp(now, hidden->before) == 0);
}

static bool
is_excluded_itself(const Capture *capture, List *matches, Oid table)
{
	return table_is_excluded(&capture->options->filters, table) ||
		   hidden_tables_include(matches, table);
}

bool
hiding_excludes_table(const Capture *capture, List *matches, Oid table)
{
	List *line = lcons_oid(table, table_ancestors_under(capture->options, table));
	ListCell *cell;

	foreach (cell, line)
		if (is_excluded_itself(capture, matches, lfirst_oid(cell)))
			return true;
	return false;
}

List *
hiding_keep_excluded(const Capture *capture, List *tables)
{
	List *kept = NIL;
	List *fresh = NIL;
	ListCell *cell;

	/*
	 * Stored matches are ignored here, so that a table which is kept out already is stored under
	 * its new name too. Only this call's matches count, to spare the partitions of such a table.
	 */
	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);
		HiddenMatch match = {0, EXCLUDE_TABLES_OPTION, plain_table_name(table), NULL, table};

		if (get_rel_name(table) == NULL ||
			hiding_excludes_table(capture, table_ancestors(table) ? fresh : NIL, table))
			continue;
		kept = lappend_oid(kept, table);
		fresh = lappend(fresh, copy_of(match));
		match.table = InvalidOid;
		fresh = lappend(fresh, copy_of(match));
	}
	hidden_add(capture->hidden, fresh, MATCH_BY_DDL);
	return kept;
}

List *
hiding_exclusions(const Capture *capture, List *tables)
{
	List *matches = NIL;
	ListCell *cell;

	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);

		if (table_oid_can_be_captured(table) && hiding_excludes_table(capture, NIL, table))
			matches =
				lappend(matches, copy_of((HiddenMatch){0, EXCLUDE_TABLES_OPTION,
													   plain_table_name(table), NULL, table}));
	}
	return matches;
}

void
hiding_keep_removed_excluded(const Capture *former, const Capture *capture)
{
	const TableSelection *selection = capture_require_selection(capture);
	List *removed = NIL;
	List *matches;
	ListCell *cell;

	foreach (cell, capture->table_options)
	{
		const TableOptions *entry = lfirst(cell);

		if (!XLogRecPtrIsInvalid(entry->removed_at) && !entry->is_outbox)
			removed = lappend_oid(removed, entry->table);
	}
	matches = hiding_exclusions(former, hiding_with_descendants(removed));
	foreach (cell, matches)
	{
		Oid table = ((const HiddenMatch *) lfirst(cell))->table;

		if (hiding_excludes_table(capture, selection->hidden_tables, table) ||
			OidIsValid(publication_topmost(selection, table)))
			matches = foreach_delete_current(matches, cell);
		else
			ereport(NOTICE,
					errmsg("table %s stays excluded, as it may have undelivered changes",
						   qualified_table_name(table)),
					errhint("To capture it again, call cdc_unhide() first."));
	}
	hidden_add(former->hidden, matches, MATCH_FOUND);
}

/*
 * whole_row.c
 *		Gives a row those of its TOASTed values that its records need and have room for.
 *
 * The WAL has only a pointer for a TOASTed value that an update has left alone, and routing writes
 * a placeholder for such a pointer. Here it is replaced with the value beforehand, so masks, keys
 * and formats treat it like any other. A row filter gets its values apart from that, whatever their
 * size.
 *
 * An update that could be delivered with a placeholder must not be blocked by the value. So the
 * change is first routed to a sink that only measures. Where that fails or a record is too large,
 * the largest values keep their placeholders. No repair could do better, so that is only counted.
 *
 * A value that cannot be read needs nothing more if a later change of its row will be published.
 * Otherwise the placeholder may be the last word on that row, which is drift.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "common/clock.h"
#include "plugin/recurring_drift.h"
#include "plugin/unencodable.h"
#include "plugin/whole_row.h"

/* An allowance for Kafka's framing, and for the transaction metadata that a trial leaves out. */
#define RECORD_OVERHEAD 512

/* Vacuum and a committing transaction hold their locks briefly, and a repair would cost more. */
#define LOCK_PATIENCE_MS 1000
#define LOCK_POLL_MS 2

struct WholeRows
{
	Router *router;
	RecordSink *sink;
	const ReplayPoint *point;
	MemoryContext context;
	RecurringDrift *drift;
	List *long_locked; /* OIDs of the tables whose lock we have given up waiting for */
};

/* A TOASTed value that routing would use. */
typedef struct LargeValue
{
	int position;
	Datum pointer;
	Datum value;	   /* once it has been read */
	uint64 size;	   /* uncompressed */
	bool is_essential; /* to the key */
	bool is_verbatim;  /* a record with it is at least as large as it is */
} LargeValue;

/* The routing of one row to a sink that only measures. */
typedef struct Trial
{
	RecordSink sink; /* first, so that the sink's callback can find the rest */
	Router *router;
	CachedRelation *entry;
	const Row *row;
	const Change *change; /* NULL for a row that a snapshot has read */
	int limit;
	bool is_too_large;
} Trial;

WholeRows *
whole_rows_create(Router *router, RecordSink *sink, const ReplayPoint *point)
{
	WholeRows *rows = palloc(sizeof(WholeRows));

	*rows = (WholeRows){router, sink, point, CurrentMemoryContext, recurring_drift_create(sink)};
	return rows;
}

/* ---- Which values to read ---- */

/* Returns NULL if the set lacks the column, or has a constant in place of its values. */
static const RoutedColumn *
find_column(const ColumnSet *set, int position)
{
	for (const RoutedColumn *column = set->columns; column < set->columns + set->count; column++)
		if (column->position == position)
			return column_mask_ignores_value(column->mask) ? NULL : column;
	return NULL;
}

static bool
is_verbatim(const RoutedColumn *column)
{
	Oid type = column->encoder->type;

	return column->mask == NULL && (type == TEXTOID || type == VARCHAROID || type == BYTEAOID ||
									type == JSONOID || type == XMLOID);
}

static int
compare_by_priority(const ListCell *a, const ListCell *b)
{
	const LargeValue *first = lfirst(a);
	const LargeValue *second = lfirst(b);

	if (first->is_essential != second->is_essential)
		return first->is_essential ? -1 : 1;
	if (first->size != second->size)
		return first->size < second->size ? -1 : 1;
	return first->position - second->position;
}

static bool
neither_has_value(TupleDesc columns, const Row *row, const Row *old_row, int position)
{
	return row_lacks_value(row, columns, position) &&
		   (old_row == NULL || old_row->nulls[position] ||
			row_lacks_value(old_row, columns, position));
}

/*
 * Lists the values that neither row has: the essential ones, and then the others from the smallest
 * up. The copy for topic.shared has the same columns.
 */
static List *
list_large_values(const CachedRelation *entry, TupleDesc columns, const Row *row,
				  const Row *old_row)
{
	List *values = NIL;

	for (int i = 0; i < columns->natts; i++)
	{
		const RoutedColumn *column;
		LargeValue *value;
		bool is_essential;

		if (!neither_has_value(columns, row, old_row, i))
			continue;
		column = find_column(&entry->table->row, i);
		is_essential = find_column(&entry->table->key, i) != NULL;
		if (column == NULL && !is_essential)
			continue;
		value = palloc(sizeof(LargeValue));
		*value = (LargeValue){i, row->values[i], .size = toast_raw_datum_size(row->values[i]),
							  .is_essential = is_essential,
							  .is_verbatim = column != NULL && is_verbatim(column)};
		values = lappend(values, value);
	}
	list_sort(values, compare_by_priority);
	return values;
}

/* Leaves out the values that their pointers already show to be too large. */
static List *
worth_reading(List *values, int limit)
{
	List *kept = NIL;
	uint64 verbatim = 0;
	uint64 total = 0;
	ListCell *cell;

	foreach (cell, values)
	{
		LargeValue *value = lfirst(cell);
		uint64 least = value->is_verbatim ? value->size : 0;

		if (verbatim + least > (uint64) limit || total + value->size > size_limit_for(limit))
			continue;
		verbatim += least;
		total += value->size;
		kept = lappend(kept, value);
	}
	return kept;
}

/* ---- Which of them to keep ---- */

static void
measure(RecordSink *sink, const Record *record)
{
	Trial *trial = (Trial *) sink;

	trial->is_too_large |= record_size(record) + RECORD_OVERHEAD > (uint64) trial->limit;
}

static void
ignore_problem(RecordSink *sink, const Problem *problem)
{
}

static Trial
trial_for(Router *router, const RecordLimits *limits, CachedRelation *entry, const Row *row,
		  const Change *change)
{
	int limit = options_largest_record(entry->table->options);

	if (limits != NULL)
		limit = Min(limit, record_limit_of(limits, entry->published_as));
	return (Trial){{.enqueue = measure, .warn = ignore_problem}, router, entry, row, change, limit};
}

static void
route_for_trial(void *argument)
{
	const Trial *trial = argument;

	if (trial->change != NULL)
		relation_route(trial->entry, trial->router, *trial->change);
	else
		relation_route_snapshot(trial->entry, trial->router, trial->row);
}

static bool
is_deliverable(Trial *trial)
{
	RoutedTable *table = trial->entry->table;
	bool warned_of_key = table->warned_of_key;
	Diversion diversion = router_divert(trial->router, &trial->sink);
	bool has_failed;

	trial->is_too_large = false;
	has_failed = unencodable_catch(NULL, route_for_trial, trial) != NULL;
	router_end_diversion(trial->router, diversion);
	table->warned_of_key = warned_of_key;
	if (has_failed)
		relation_cache_distrust(trial->entry);
	return !has_failed && !trial->is_too_large;
}

static void
set_value(const Trial *trial, const LargeValue *value, bool is_whole)
{
	trial->row->values[value->position] = is_whole ? value->value : value->pointer;
}

/* Puts into the row as many of the values as can be delivered, and returns how many that is. */
static int
put_deliverable(Trial *trial, List *values)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, values)
		set_value(trial, lfirst(cell), true);
	if (values == NIL || is_deliverable(trial))
		return list_length(values);

	foreach (cell, values)
		set_value(trial, lfirst(cell), false);
	if (list_length(values) == 1)
		return 0;
	foreach (cell, values)
	{
		set_value(trial, lfirst(cell), true);
		if (is_deliverable(trial))
			count++;
		else
			set_value(trial, lfirst(cell), false);
	}
	return count;
}

/* ---- Updates ---- */

static FetchResult
fetch_patiently(WholeRows *rows, Oid table, LargeValue *value)
{
	Instant deadline = milliseconds_from_now(LOCK_PATIENCE_MS);
	FetchResult result;

	while ((result = toast_fetch(rows->point, value->pointer, &value->value)) == FETCH_LOCKED)
	{
		if (list_member_oid(rows->long_locked, table))
			return result;
		if (milliseconds_until(deadline) == 0)
		{
			MemoryContext previous = MemoryContextSwitchTo(rows->context);

			rows->long_locked = lappend_oid(rows->long_locked, table);
			MemoryContextSwitchTo(previous);
			return result;
		}
		rows->sink->progress(rows->sink);
		pg_usleep(LOCK_POLL_MS * 1000L);
		CHECK_FOR_INTERRUPTS();
	}
	rows->long_locked = list_delete_oid(rows->long_locked, table);
	return result;
}

static void
report_unread_value(WholeRows *rows, const CachedRelation *entry, FetchResult cause)
{
	static const char *const causes[] = {
		[FETCH_REMOVED] = "a change that may not be published had replaced it",
		[FETCH_REWRITTEN] = "the table had been rewritten",
		[FETCH_LOCKED] = "the table's large values were locked",
		[FETCH_FAILED] = "reading it failed",
	};

	/* Without a key, no later record could be taken for the same row. */
	if (entry->table->key.count == 0 ||
		(cause == FETCH_REMOVED && (entry->operations & OPERATION_UPDATE) &&
		 !filters_origins(&entry->table->options->filters)) ||
		!recurring_drift_is_news(rows->drift, entry->published_as, cause,
								 rows->point->txn->end_lsn))
		return;
	recurring_drift_report(
		rows->drift, cause,
		(Problem){REASON_UNPUBLISHED_CHANGE, entry->published_as,
				  psprintf("an update of table %s has a placeholder for a large value, because %s",
						   qualified_table_name(entry->published_as), causes[cause]),
				  "", MEND_COMPARISON});
}

const Row *
whole_row_for_filter(WholeRows *rows, Relation relation, const CachedRelation *entry,
					 const Change *change)
{
	Row *row = palloc(sizeof(Row));

	*row = row_create(entry->column_count);
	for (int i = 0; i < entry->column_count; i++)
	{
		LargeValue large = {i, change->new_row->values[i], change->new_row->values[i]};

		if (row_filter_reads(entry->row_filter, i) &&
			neither_has_value(RelationGetDescr(relation), change->new_row, change->old_row, i) &&
			fetch_patiently(rows, entry->relid, &large) != FETCH_DONE)
			return NULL;
		row->values[i] = large.value;
		row->nulls[i] = change->new_row->nulls[i];
	}
	return row;
}

void
whole_row_complete_update(WholeRows *rows, Relation relation, CachedRelation *entry,
						  const Change *change, uint64 number)
{
	List *values =
		list_large_values(entry, RelationGetDescr(relation), change->new_row, change->old_row);
	int oversized = list_length(values);
	RecordSink *sink = rows->sink;
	Trial trial;
	ListCell *cell;

	if (values == NIL)
		return;
	trial = trial_for(rows->router, sink->limits, entry, change->new_row, change);
	values = worth_reading(values, trial.limit);
	foreach (cell, values)
	{
		FetchResult result = fetch_patiently(rows, entry->relid, lfirst(cell));

		if (result == FETCH_DONE)
			continue;
		report_unread_value(rows, entry, result);
		values = foreach_delete_current(values, cell);
		oversized--;
	}
	if (!router_begin_change(rows->router, number))
		return;
	oversized -= put_deliverable(&trial, values);
	router_end_change(rows->router);
	if (sink->note_large_values != NULL)
		sink->note_large_values(oversized);
}

/* ---- Rows that a snapshot has read ---- */

static Datum
read_protected(Datum pointer)
{
	return PointerGetDatum(detoast_external_attr((struct varlena *) DatumGetPointer(pointer)));
}

void
whole_row_complete_read(Router *router, const RecordLimits *limits, Relation relation,
						CachedRelation *entry, const Row *row)
{
	List *values = list_large_values(entry, RelationGetDescr(relation), row, NULL);
	Trial trial;
	ListCell *cell;

	if (values == NIL)
		return;
	trial = trial_for(router, limits, entry, row, NULL);

	/* With a placeholder in its key, the row would pass for another. */
	while (values != NIL && ((LargeValue *) linitial(values))->is_essential)
	{
		const LargeValue *value = linitial(values);

		row->values[value->position] = read_protected(value->pointer);
		values = list_delete_first(values);
	}
	values = worth_reading(values, trial.limit);
	foreach (cell, values)
	{
		LargeValue *value = lfirst(cell);

		value->value = read_protected(value->pointer);
	}
	(void) put_deliverable(&trial, values);
	router_end_change(router);
}

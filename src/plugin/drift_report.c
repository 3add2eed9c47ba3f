/*
 * drift_report.c
 *		Turns the drift that one change has caused in many tables into few problems.
 *
 * A job on a table covers all tables below it. So a partition or a child is named only if its
 * captured table has no drift that takes as much to mend, and not all of the others have the same.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "plugin/drift_report.h"

typedef struct TableDrift
{
	Oid table;
	Oid captured_as;
	Drift drift;
} TableDrift;

List *
drift_report_add(List *report, Oid table, Oid captured_as, Drift drift)
{
	TableDrift *entry;

	if (drift.mend == MEND_NONE)
		return report;
	entry = palloc(sizeof(TableDrift));
	*entry = (TableDrift){table, captured_as, drift};
	return lappend(report, entry);
}

static int
compare_entries(const ListCell *a, const ListCell *b)
{
	const TableDrift *first = lfirst(a);
	const TableDrift *second = lfirst(b);
	int order = oid_cmp(&first->captured_as, &second->captured_as);

	return order != 0 ? order : oid_cmp(&first->table, &second->table);
}

static List *
add_problem(List *problems, Oid table, Drift drift)
{
	Problem *problem = palloc(sizeof(Problem));

	*problem = (Problem){
		REASON_UNPUBLISHED_CHANGE,
		table,
		psprintf("table %s %s", qualified_table_name(table), drift.what),
		.hint = "",
		.mend = drift.mend,
		.rows_are_new = drift.rows_are_new,
	};
	return lappend(problems, problem);
}

/* The drift of the captured table itself, or that which all of its leaves have. */
static Drift
common_drift(List *family, const TableSelection *selection)
{
	const TableDrift *first = linitial(family);
	Drift own = {MEND_NONE};
	bool are_alike = true;
	ListCell *cell;

	foreach (cell, family)
	{
		const TableDrift *entry = lfirst(cell);

		if (entry->table == entry->captured_as)
			own = drift_worse(own, entry->drift);
		are_alike &= strcmp(entry->drift.what, first->drift.what) == 0 &&
					 entry->drift.mend == first->drift.mend;
	}
	if (own.mend == MEND_NONE && are_alike && list_length(family) > 1 &&
		list_length(family) >= list_length(publication_leaves(selection, first->captured_as)))
		return first->drift;
	return own;
}

/* The family is the entries of one captured table. */
static List *
add_family(List *problems, List *family, const TableSelection *selection)
{
	Drift common = common_drift(family, selection);
	ListCell *cell;

	if (common.mend != MEND_NONE)
		problems =
			add_problem(problems, ((const TableDrift *) linitial(family))->captured_as, common);
	foreach (cell, family)
	{
		const TableDrift *entry = lfirst(cell);

		if (entry->drift.mend > common.mend)
			problems = add_problem(problems, entry->table, entry->drift);
	}
	return problems;
}

List *
drift_report_problems(List *report, const TableSelection *selection)
{
	List *problems = NIL;
	List *family = NIL;
	ListCell *cell;

	list_sort(report, compare_entries);
	foreach (cell, report)
	{
		const TableDrift *entry = lfirst(cell);
		const ListCell *next = lnext(report, cell);

		family = lappend(family, lfirst(cell));
		if (next != NULL && ((const TableDrift *) lfirst(next))->captured_as == entry->captured_as)
			continue;
		problems = add_family(problems, family, selection);
		family = NIL;
	}
	return problems;
}

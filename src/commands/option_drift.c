/*
 * option_drift.c
 *		Makes tables stale whose records a change of options has outdated.
 *
 * The tables' forms are compared before and after the change, as plugin/ddl_watch.c does for DDL.
 * A table that the change brings into capture has its own snapshot, and is left alone here.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"

#include "catalog/dead_letter_store.h"
#include "catalog/horizon.h"
#include "catalog/problem.h"
#include "catalog/spool_changes.h"
#include "commands/option_drift.h"
#include "common/transaction.h"
#include "common/wal.h"
#include "plugin/drift_report.h"

struct FormsBefore
{
	List *roots; /* the tables that the change is about; NIL for all */
	List *tables;
	List *forms;   /* of each; NULL if it has none */
	List *filters; /* the text of each one's row.filter, or NULL */
};

typedef struct Subject
{
	const Pipeline *pipeline;
	List *roots;
	const Capture *capture;
	const TableSelection *selection;
} Subject;

static void
read_subject(void *argument)
{
	Subject *subject = argument;

	subject->capture = capture_for_trees(subject->pipeline, subject->roots);
	subject->selection = capture_selection(subject->capture);
}

static const TableForm *
read_form(const Subject *subject, Oid relid)
{
	/* A pipeline's owner must not get a lock on another role's table. */
	Relation table = table_belongs_to(relid, subject->pipeline->owner)
						 ? try_relation_open(relid, AccessShareLock)
						 : NULL;
	const TableForm *form = NULL;
	Coverage coverage;

	if (table == NULL)
		return NULL;
	coverage = publication_coverage(subject->selection, relid, table_ancestors(relid));
	if (OidIsValid(coverage.topmost) && table_can_be_captured(table))
		form = table_form_read(subject->capture, subject->selection, table, coverage);
	relation_close(table, AccessShareLock);
	return form;
}

const FormsBefore *
option_drift_before(const Pipeline *pipeline, List *tables)
{
	Subject subject = {pipeline, tables};
	FormsBefore *before;
	ErrorData *error;
	List *roots;
	ListCell *cell;

	/* Nothing has been sent before the slot exists. */
	if (XLogRecPtrIsInvalid(pipeline->start_lsn))
		return NULL;

	/* The change may be the very one that removes a bad option. */
	error = subtransaction_catch(read_subject, &subject);
	if (error != NULL && error_is_passing(error))
		ReThrowError(error);
	if (subject.selection == NULL)
		return NULL;

	before = palloc0(sizeof(FormsBefore));
	before->roots = subject.roots;
	roots = subject.roots ? subject.roots : publication_tables(subject.selection);
	foreach (cell, roots)
		before->tables =
			list_concat(before->tables, table_with_descendants(lfirst_oid(cell), NoLock));
	foreach (cell, before->tables)
	{
		Oid table = lfirst_oid(cell);
		const char *filter = capture_row_filter_text(subject.capture, subject.selection, table);

		before->forms = lappend(before->forms, unconstify(TableForm *, read_form(&subject, table)));
		before->filters = lappend(before->filters, unconstify(char *, filter));
	}
	return before;
}

/*
 * Nothing tells whether another filter passes fewer rows, so finished records count as showing too
 * much, in the spool and in dead letters. Outbox clean-up must not take the rows that the former
 * filter left out for delivered.
 */
static void
follow_row_filter(const Subject *subject, Oid table, const char *before)
{
	const char *now = capture_row_filter_text(subject->capture, subject->selection, table);
	Oid topmost = publication_topmost(subject->selection, table);

	if (now != NULL && before != NULL && strcmp(now, before) == 0)
		return;
	if (now != NULL)
	{
		newly_hidden_store(subject->pipeline->name,
						   (NewlyHidden){table, .before = before ? before : "true"});
		dead_letter_note_filter(subject->pipeline, table);
		horizon_move(subject->pipeline->name, table, HORIZON_OPTIONS);
	}
	if (before != NULL)
		table_options_break_capture(subject->pipeline, OidIsValid(topmost) ? topmost : table);
}

void
option_drift_after(const Pipeline *pipeline, const FormsBefore *before)
{
	Subject subject = {pipeline};
	List *report = NIL;
	List *problems;
	ListCell *cell;

	if (before == NULL)
		return;
	CommandCounterIncrement();
	subject.roots = before->roots;
	read_subject(&subject);
	if (subject.selection == NULL)
		return;
	foreach (cell, before->tables)
	{
		Oid table = lfirst_oid(cell);
		const TableForm *form = list_nth(before->forms, foreach_current_index(cell));
		Drift drift =
			table_form_compare(form, form ? read_form(&subject, table) : NULL, (ValueChanges){0});

		follow_row_filter(&subject, table, list_nth(before->filters, foreach_current_index(cell)));
		if (drift.mend == MEND_NONE)
			continue;
		report =
			drift_report_add(report, table, publication_topmost(subject.selection, table), drift);
		horizon_move(pipeline->name, table, HORIZON_OPTIONS);
	}
	problems = drift_report_problems(report, subject.selection);
	foreach (cell, problems)
	{
		SharedProblem problem;

		problem_share(lfirst(cell), wal_inserted_end(), &problem);
		problem_store(pipeline, &problem);
	}
}

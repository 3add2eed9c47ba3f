/*
 * verdict.c
 *		Gathers problems, so that the gravest leads and none hides another.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "monitor/report.h"

#define MOST_PROBLEMS_IN_SUMMARY 10

/* The worker and the slot may each tell of the same trouble. Those of tables are all distinct. */
static bool
is_known(const Verdict *verdict, const Verdict *problem)
{
	ListCell *cell;

	if (OidIsValid(problem->table))
		return false;
	foreach (cell, verdict->all)
	{
		const Verdict *known = lfirst(cell);

		if (known->health >= problem->health && strcmp(known->reason, problem->reason) == 0 &&
			(known->health == HEALTH_CRITICAL || strcmp(known->detail, problem->detail) == 0))
			return true;
	}
	return false;
}

static void
add_one(Verdict *verdict, const Verdict *problem)
{
	int position = list_length(verdict->all);
	Verdict *copy;
	List *all;

	if (problem->health == HEALTH_OK || is_known(verdict, problem))
		return;
	while (position > 0 &&
		   ((Verdict *) list_nth(verdict->all, position - 1))->health < problem->health)
		position--;
	copy = palloc(sizeof(Verdict));
	*copy = *problem;
	all = list_insert_nth(verdict->all, position, copy);
	*verdict = *(Verdict *) linitial(all);
	verdict->all = all;
}

void
verdict_add(Verdict *verdict, Verdict problem)
{
	ListCell *cell;

	if (problem.all == NIL)
		add_one(verdict, &problem);
	foreach (cell, problem.all)
		add_one(verdict, lfirst(cell));
}

const char *
verdict_summary(const Verdict *verdict)
{
	int count = list_length(verdict->all);
	StringInfoData text;

	if (count <= 1)
		return verdict->detail;
	initStringInfo(&text);
	appendStringInfoString(&text, verdict->detail);
	for (int i = 1; i < Min(count, MOST_PROBLEMS_IN_SUMMARY); i++)
	{
		const Verdict *other = list_nth(verdict->all, i);

		appendStringInfo(&text, "; also %s: %s", other->reason, other->detail);
	}
	if (count > MOST_PROBLEMS_IN_SUMMARY)
		appendStringInfo(&text, "; and %d more, which cdc_problems() lists",
						 count - MOST_PROBLEMS_IN_SUMMARY);
	return text.data;
}

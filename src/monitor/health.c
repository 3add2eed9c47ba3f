/*
 * health.c
 *		Gathers problems, so that the gravest leads and none hides another.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "monitor/health.h"

#define MOST_PROBLEMS_IN_SUMMARY 10

/*
 * The worker and the slot may each report the same trouble, in different words if it is critical.
 * Problems of tables are never repeats, because the catalog has one row for each table, reason and
 * detail.
 */
static bool
is_known(const ProblemList *list, const HealthProblem *problem)
{
	ListCell *cell;

	if (OidIsValid(problem->table))
		return false;
	foreach (cell, list->all)
	{
		const HealthProblem *known = lfirst(cell);

		if (known->health >= problem->health && strcmp(known->reason, problem->reason) == 0 &&
			(known->health == HEALTH_CRITICAL || strcmp(known->detail, problem->detail) == 0))
			return true;
	}
	return false;
}

void
health_add_problem(ProblemList *list, HealthProblem problem)
{
	int position = list_length(list->all);
	HealthProblem *copy;

	Assert(problem.health != HEALTH_OK && problem.reason != NULL);
	if (is_known(list, &problem))
		return;
	while (position > 0 &&
		   ((HealthProblem *) list_nth(list->all, position - 1))->health < problem.health)
		position--;
	copy = palloc(sizeof(HealthProblem));
	*copy = problem;
	list->all = list_insert_nth(list->all, position, copy);
	if (position == 0)
		list->gravest = problem;
}

void
health_add(ProblemList *list, Health health, Reason reason, const char *detail, const char *hint)
{
	health_add_problem(list, (HealthProblem){health, reason_code(reason), detail, hint});
}

const char *
health_summary(const ProblemList *list)
{
	int count = list_length(list->all);
	StringInfoData text;

	if (count <= 1)
		return list->gravest.detail;
	initStringInfo(&text);
	appendStringInfoString(&text, list->gravest.detail);
	for (int i = 1; i < Min(count, MOST_PROBLEMS_IN_SUMMARY); i++)
	{
		const HealthProblem *other = list_nth(list->all, i);

		appendStringInfo(&text, "; also %s: %s", other->reason, other->detail);
	}
	if (count > MOST_PROBLEMS_IN_SUMMARY)
		appendStringInfo(&text, "; and %d more, which cdc_problems() lists",
						 count - MOST_PROBLEMS_IN_SUMMARY);
	return text.data;
}

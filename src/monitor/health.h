/*
 * health.h
 *		The problems of a pipeline or a slot, which decide its health.
 */
#ifndef OUTBOX_CDC_MONITOR_HEALTH_H
#define OUTBOX_CDC_MONITOR_HEALTH_H

#include "datatype/timestamp.h"

#include "shmem/retention.h"

/* One row of cdc_problems(). */
typedef struct HealthProblem
{
	Health health;
	const char *reason; /* a reason_code() */
	const char *detail;
	const char *hint;
	Oid table;				/* invalid unless the problem is one table's */
	TimestampTz since;		/* 0 if that is not known */
	const char *table_name; /* which it had, if it has been dropped; may be NULL */
} HealthProblem;

/* All zeros is an empty list, whose health is ok and whose texts are NULL. */
typedef struct ProblemList
{
	HealthProblem gravest; /* gives cdc_status() its health, reason and hint */
	List *all;			   /* of HealthProblem, gravest first */
} ProblemList;

/*
 * Adds a problem, unless the list has it already. Among equally grave problems, the one that was
 * added first comes first. The second form is for a problem that has been read from the catalog.
 */
extern void health_add(ProblemList *list, Health health, Reason reason, const char *detail,
					   const char *hint);
extern void health_add_problem(ProblemList *list, HealthProblem problem);

/* Returns the detail of the gravest problem, followed by those of the others. */
extern const char *health_summary(const ProblemList *list);

#endif

/*
 * drift.h
 *		Decides what is to become of each stale table.
 *
 * The manager acts on the answer, cdc_wait() waits by it and the status explains it, so the three
 * cannot disagree.
 */
#ifndef OUTBOX_CDC_CONTROL_DRIFT_H
#define OUTBOX_CDC_CONTROL_DRIFT_H

#include "catalog/problem.h"

typedef enum Outlook
{
	OUTLOOK_REPORTED,  /* it is not to be repaired unless a user asks */
	OUTLOOK_OBSOLETE,  /* its table is gone, or is no longer captured */
	OUTLOOK_UNDECIDED, /* its table is locked */
	OUTLOOK_DUE,	   /* it needs a job */
	OUTLOOK_QUEUED,	   /* its table has a job, which will mend it or be followed by another */
	OUTLOOK_STUCK,	   /* it is to be repaired, but cannot be until a user acts */
} Outlook;

typedef struct AssessedDrift
{
	const StoredProblem *problem;
	Outlook outlook;
	Oid published_as; /* the table whose name its records have, as far as that is known */
	List *leaves;	  /* those to compare in its place, if the table has no records of its own */
	bool stops;		  /* drift.action is stop */
	const char *obstacle; /* why it is not being repaired, or NULL */
	const char *remedy;	  /* for the obstacle, if a request for a repair would not help */
} AssessedDrift;

/* Whether the pipeline sees to it with nobody's help. */
static inline bool
drift_is_being_repaired(const AssessedDrift *drift)
{
	return drift->outlook == OUTLOOK_UNDECIDED || drift->outlook == OUTLOOK_DUE ||
		   drift->outlook == OUTLOOK_QUEUED;
}

/*
 * Returns a AssessedDrift for each problem of a table that a job could mend, oldest first. An
 * invalid OID stands for all tables. It waits for no user's table, and bad options raise no error.
 */
extern List *drift_assess(const Pipeline *pipeline, Oid table);

/* What the status adds to the hint of the problem. */
extern const char *drift_advice(const Pipeline *pipeline, const AssessedDrift *drift);

#endif

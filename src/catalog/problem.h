/*
 * problem.h
 *		Problems that a worker has met in the stream, which last until they are mended or
 *		acknowledged.
 */
#ifndef OUTBOX_CDC_CATALOG_PROBLEM_H
#define OUTBOX_CDC_CATALOG_PROBLEM_H

#include "datatype/timestamp.h"

#include "catalog/pipeline.h"
#include "common/note.h"

typedef struct StoredProblem
{
	Oid table;
	const char *reason;
	const char *detail;
	const char *hint;
	TimestampTz since;
} StoredProblem;

/* Adds the problem and enters it in the history, or notes that it has happened again. */
extern void problem_store(const Pipeline *pipeline, const ProblemNote *problem);

/* The StoredProblems that have not been mended, oldest first. */
extern List *problem_list(const Pipeline *pipeline);

/* Moves the problems that have been mended to the history. */
extern void problem_end_mended(const Pipeline *pipeline);

/* Does the same for those of a reason and a table, or of all tables. Returns how many. */
extern int problem_acknowledge(const Pipeline *pipeline, const char *reason, Oid table);

#endif

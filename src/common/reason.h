/*
 * reason.h
 *		The stable codes that say why a pipeline is not healthy, and the texts that go with them.
 *
 * To add a reason:
 *
 * 1. Add a line to reason_list.h.
 * 2. Report it, in one of these ways:
 *    - An error that ends the worker: put errreason(REASON_...) in its ereport().
 *    - Something that the worker waits for: call event_loop_set_wait_reason().
 *    - Something that decoding finds wrong with one table: pass a Problem to RecordSink.warn. It
 *      is stored in outbox_cdc.problem, and lasts until it is mended or acknowledged.
 *    - Something that a session can see for itself: test for it in monitor/report.c.
 * 3. Give it a section in docs/reference/runbook.md, in alphabetical order. t/040_docs.pl checks
 *    that.
 * 4. Write a test that brings it about and names its code.
 *
 * Users match on the codes, and the catalog stores them, so none is ever renamed. The numbers of
 * the enum are stored nowhere.
 */
#ifndef OUTBOX_CDC_COMMON_REASON_H
#define OUTBOX_CDC_COMMON_REASON_H

#include "access/xlogdefs.h"

typedef enum Reason
{
	REASON_NONE,
#define REASON(member, code, permanent) member,
#include "common/reason_list.h"
#undef REASON
} Reason;

/* The code that users see, such as "slot_missing". NULL for REASON_NONE. */
extern const char *reason_code(Reason reason);

/* The reason with that code. REASON_NONE for NULL or an unknown code. */
extern Reason reason_from_code(const char *code);

/* Whether trying again is pointless until an operator acts. */
extern bool reason_is_permanent(Reason reason);

/* For use inside ereport(): labels the error, for the worker that catches it. */
extern int errreason(Reason reason);

/* The label of the error being handled, or REASON_NONE. */
extern Reason reason_of_error(void);

#define DIAGNOSTIC_TEXT_SIZE 768

/*
 * A reason with its message and hint, of a fixed size so that it fits in shared memory. The texts
 * are in the encoding of the pipeline's database.
 */
typedef struct Diagnostic
{
	Reason reason;
	char message[DIAGNOSTIC_TEXT_SIZE];
	char hint[DIAGNOSTIC_TEXT_SIZE];
} Diagnostic;

/*
 * What it takes to make a table's topic equal to the table again. A problem that can be mended is
 * called drift, and makes its table stale.
 */
typedef enum Mend
{
	MEND_NONE,		 /* no job can; the problem lasts until it is acknowledged */
	MEND_SNAPSHOT,	 /* all of the table's rows are to be sent, and no key is left over */
	MEND_COMPARISON, /* the topic must be read back to find the rows and keys that differ */
} Mend;

/* Something that decoding finds wrong with a table. The stream goes on. */
typedef struct Problem
{
	Reason reason; /* REASON_NONE if consumers miss nothing, and it is only logged */
	Oid table;
	const char *message;
	const char *hint; /* may be empty; how to repair drift is for drift_advice() to say */
	Mend mend;
	XLogRecPtr dated;		/* if valid, only a job that begins after this position mends it */
	bool rows_are_new;		/* no row of the table has been sent, so it needs no key to be mended */
	const char *table_name; /* with its schema; needed only if the table may be gone */
} Problem;

/* A Problem as it lies in shared memory, with the position of the commit in which it was found. */
typedef struct SharedProblem
{
	Diagnostic diagnostic;
	Oid table;
	Mend mend;
	XLogRecPtr lsn;
	XLogRecPtr dated;
	bool rows_are_new;
	char table_name[4 * NAMEDATALEN + 2]; /* or empty; there is room for any quoted name */
} SharedProblem;

/* Copies the texts, cutting long ones between characters. Either may be NULL. */
extern void diagnostic_set(Diagnostic *diagnostic, Reason reason, const char *message,
						   const char *hint);

extern void problem_share(const Problem *problem, XLogRecPtr lsn, SharedProblem *copy);

#endif

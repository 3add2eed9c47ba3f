/*
 * write_guard.h
 *		Refuses the application's writes when the disk is nearly full or a WAL limit has been
 *		passed.
 */
#ifndef OUTBOX_CDC_HOOKS_WRITE_GUARD_H
#define OUTBOX_CDC_HOOKS_WRITE_GUARD_H

#include "access/xact.h"
#include "nodes/plannodes.h"

/* Each of these raises an error if what is about to run would write, and writes are refused. */
extern void write_guard_check_plan(const PlannedStmt *plan, int flags);
extern void write_guard_check_function(Oid function);

/*
 * The same for a utility statement. Unless it returns 0, it has suspended the guard for this
 * statement, and the caller ends that GUC nesting level afterwards.
 */
extern int write_guard_check_utility(Node *statement);

/*
 * Between begin and end, the guard cancels the statement if it keeps writing at the edge of the
 * disk. Begin returns false inside another statement, which the inner one is then part of.
 */
extern bool write_guard_begin_statement(void);
extern void write_guard_end_statement(void);

/* Call one of these after begin, also for an inner statement. They note what it may write. */
extern void write_guard_note_plan(const PlannedStmt *plan);
extern void write_guard_note_utility(Node *statement);

/*
 * Call in PG_CATCH() in place of end. Throws the error again, or if it is the guard's own cancel,
 * throws the error that any other write meets.
 */
extern void write_guard_fail_statement(MemoryContext context);

extern void write_guard_at_transaction_event(XactEvent event);

#endif

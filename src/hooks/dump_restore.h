/*
 * dump_restore.h
 *		Keeps the extension's tables from failing a dump or a restore.
 */
#ifndef OUTBOX_CDC_HOOKS_DUMP_RESTORE_H
#define OUTBOX_CDC_HOOKS_DUMP_RESTORE_H

#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
#include "tcop/cmdtag.h"

#include "catalog/restore.h"

/*
 * Carries out a restore's COPY into a table of ours for a role that is no superuser. Returns true
 * if it has, and then the statement must not run.
 */
extern bool dump_restore_replace_utility(const Node *statement, QueryCompletion *completion);

/*
 * May replace a statement of a dump or a restore with an amended copy. Unless it returns NULL, the
 * caller passes the result to restore_finish() once the statement has run.
 */
extern Staging *dump_restore_amend_utility(PlannedStmt **planned);

/* Replaces a restore's setval() on a sequence of ours with its value, where it may not be set. */
extern void dump_restore_amend_query(Query *query);

#endif

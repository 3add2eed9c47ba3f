/*
 * ddl_targets.h
 *		Finds the tables that a statement is about to rename or drop.
 */
#ifndef OUTBOX_CDC_HOOKS_DDL_TARGETS_H
#define OUTBOX_CDC_HOOKS_DDL_TARGETS_H

#include "nodes/parsenodes.h"

/* A list of the table, or NIL if the name is not that of a table that could be captured. */
extern List *ddl_table_named(const RangeVar *name);

/* The tables to which the statement may give another name or schema. */
extern List *ddl_renamed_tables(const Node *statement);

/* The tables in which it may rename a column, without their descendants. */
extern List *ddl_tables_with_renamed_columns(const RenameStmt *rename);

/* The tables that it may drop, perhaps without their descendants. */
extern List *ddl_dropped_tables(const Node *statement);

/* Whether those may include tables that it leaves alone, and whose locks it would not wait for. */
extern bool ddl_drop_is_uncertain(const Node *statement);

/*
 * Takes the lock that a rename or a move of one table or column is about to take, and returns that
 * table as it is then. For any other statement it returns the list that it is given.
 */
extern List *ddl_lock_renamed(const Node *statement, List *tables);

/* The pipelines that DDL must keep in step. NIL where their catalog cannot be written. */
extern List *ddl_pipelines(void);

/* The same, but NIL also until ALTER EXTENSION UPDATE. */
extern List *ddl_updated_pipelines(void);

#endif

/*
 * publication_ddl.h
 *		Keeps the extension's tables out of publications, and notices tables that a user publishes.
 */
#ifndef OUTBOX_CDC_HOOKS_PUBLICATION_DDL_H
#define OUTBOX_CDC_HOOKS_PUBLICATION_DDL_H

#include "nodes/plannodes.h"

typedef struct PublishedTables PublishedTables;

/*
 * May replace a statement with a copy that does not publish our tables. Unless it returns NULL, the
 * statement creates a publication of that name which stands in for FOR ALL TABLES. The caller then
 * has the second function add every schema to it, once the statement has run.
 */
extern const char *publication_ddl_amend(PlannedStmt **planned);
extern void publication_ddl_fill(const char *name);

/* Call for every object that has just been created. */
extern void publication_ddl_after_create(Oid class_id, Oid object_id, bool is_internal);

/*
 * Call these around every utility statement, to queue snapshots of the tables that it publishes.
 * The first returns NULL for most statements, which the second accepts.
 */
extern PublishedTables *publication_ddl_before(const Node *statement);
extern void publication_ddl_after(const PublishedTables *before);

#endif

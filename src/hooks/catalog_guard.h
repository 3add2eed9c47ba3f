/*
 * catalog_guard.h
 *		Protects the extension's own tables from queries and from DROP EXTENSION.
 */
#ifndef OUTBOX_CDC_HOOKS_CATALOG_GUARD_H
#define OUTBOX_CDC_HOOKS_CATALOG_GUARD_H

#include "nodes/plannodes.h"

/* Raises an error if the query reads the key of cdc_emit(), unless the user is a superuser. */
extern void catalog_guard_check_plan(const PlannedStmt *plan);

/* Raises an error if the relation that is being dropped is the table of pipelines, and has any. */
extern void catalog_guard_check_drop(Oid relid);

/* Before DROP EXTENSION, deletes the pipelines that are dropped or have lost their publication. */
extern void catalog_guard_before_utility(const Node *statement);

#endif

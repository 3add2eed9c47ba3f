/*
 * dry_run_ddl.h
 *		Follows the statements that set outbox_cdc.dry_run for a database or a role.
 */
#ifndef OUTBOX_CDC_HOOKS_DRY_RUN_DDL_H
#define OUTBOX_CDC_HOOKS_DRY_RUN_DDL_H

#include "access/xact.h"

/* Call it once the statement has run, so that PostgreSQL has checked the user's rights. */
extern void dry_run_ddl_after(const Node *statement);

extern void dry_run_ddl_at_transaction_event(XactEvent event);

#endif

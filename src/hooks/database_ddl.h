/*
 * database_ddl.h
 *		Keeps our processes out of the way of DDL on a whole database.
 */
#ifndef OUTBOX_CDC_HOOKS_DATABASE_DDL_H
#define OUTBOX_CDC_HOOKS_DATABASE_DDL_H

#include "access/xact.h"

/* Stops our processes in a database that the statement renames, moves or copies. */
extern void database_ddl_before_utility(const Node *statement);

/* The same for a database that is being dropped. PostgreSQL has checked the user's rights. */
extern void database_ddl_before_drop(Oid database);

/* Lets our processes start again once the transaction has ended. */
extern void database_ddl_at_transaction_event(XactEvent event);

#endif

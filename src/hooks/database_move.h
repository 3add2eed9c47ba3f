/*
 * database_move.h
 *		Refuses an ALTER DATABASE ... SET TABLESPACE after which a backlog could not be decoded.
 */
#ifndef OUTBOX_CDC_HOOKS_DATABASE_MOVE_H
#define OUTBOX_CDC_HOOKS_DATABASE_MOVE_H

#include "nodes/nodes.h"

/* Call for any statement about the database that its owner runs, once its workers have stopped. */
extern void database_move_check(Node *statement, Oid database);

#endif

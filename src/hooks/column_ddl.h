/*
 * column_ddl.h
 *		Tells decoding what ALTER TABLE does to the values of columns.
 */
#ifndef OUTBOX_CDC_HOOKS_COLUMN_DDL_H
#define OUTBOX_CDC_HOOKS_COLUMN_DDL_H

#include "nodes/nodes.h"

/* Call after a utility statement, with the command id that was current before it. */
extern void column_ddl_after(const Node *statement, CommandId first_command);

#endif

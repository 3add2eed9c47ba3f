/*
 * column_ddl.h
 *		Tells decoding what ALTER TABLE does to the values of columns.
 */
#ifndef OUTBOX_CDC_HOOKS_COLUMN_DDL_H
#define OUTBOX_CDC_HOOKS_COLUMN_DDL_H

#include "access/attnum.h"
#include "nodes/nodes.h"

/* Call before any statement drops a column of any relation. */
extern void column_ddl_note_drop(Oid table, AttrNumber number);

/* Call after a utility statement, with the command id that was current before it. */
extern void column_ddl_after(const Node *statement, CommandId first_command);

#endif

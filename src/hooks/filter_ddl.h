/*
 * filter_ddl.h
 *		Keeps DDL from changing which rows the option row.filter passes.
 */
#ifndef OUTBOX_CDC_HOOKS_FILTER_DDL_H
#define OUTBOX_CDC_HOOKS_FILTER_DDL_H

#include "access/attnum.h"
#include "nodes/nodes.h"

/* Call these around every utility statement. */
extern void filter_ddl_before(const Node *statement);
extern void filter_ddl_after(const Node *statement);

/* Call before any statement drops a column of any relation. */
extern void filter_ddl_note_drop(Oid table, AttrNumber number);

#endif

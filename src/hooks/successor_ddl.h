/*
 * successor_ddl.h
 *		Captures a table that takes the name of a captured table.
 */
#ifndef OUTBOX_CDC_HOOKS_SUCCESSOR_DDL_H
#define OUTBOX_CDC_HOOKS_SUCCESSOR_DDL_H

#include "access/xact.h"
#include "nodes/nodes.h"

typedef struct SuccessorDdl SuccessorDdl;

/*
 * Call these around every utility statement. The first returns NULL for most statements, which the
 * second accepts.
 */
extern SuccessorDdl *successor_ddl_before(const Node *statement);
extern void successor_ddl_after(const SuccessorDdl *before);

/* Call for every relation that has just been created. */
extern void successor_ddl_note_create(Oid relation);

extern void successor_ddl_at_transaction_event(XactEvent event);

#endif

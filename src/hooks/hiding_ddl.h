/*
 * hiding_ddl.h
 *		Keeps hidden what a statement renames, moves or drops.
 */
#ifndef OUTBOX_CDC_HOOKS_HIDING_DDL_H
#define OUTBOX_CDC_HOOKS_HIDING_DDL_H

#include "nodes/nodes.h"

typedef struct HidingDdl HidingDdl;

/*
 * Call these around every utility statement. The first returns NULL for most statements, which the
 * second accepts.
 */
extern HidingDdl *hiding_ddl_before(const Node *statement);
extern void hiding_ddl_after(const HidingDdl *before);

#endif

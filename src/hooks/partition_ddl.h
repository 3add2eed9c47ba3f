/*
 * partition_ddl.h
 *		Records the partitions and children that a statement takes from a captured table.
 */
#ifndef OUTBOX_CDC_HOOKS_PARTITION_DDL_H
#define OUTBOX_CDC_HOOKS_PARTITION_DDL_H

#include "access/xact.h"
#include "nodes/nodes.h"

typedef struct PartitionDdl PartitionDdl;

/*
 * Call these around every utility statement. The first returns NULL for most statements, which the
 * second accepts.
 */
extern PartitionDdl *partition_ddl_before(const Node *statement);
extern void partition_ddl_after(const Node *statement, const PartitionDdl *before);

/* Call for every relation that is about to be dropped or truncated. */
extern void partition_ddl_note_drop(Oid relation);
extern void partition_ddl_note_truncate(Oid relation);

extern void partition_ddl_at_transaction_event(XactEvent event);

#endif

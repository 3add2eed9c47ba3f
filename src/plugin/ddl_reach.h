/*
 * ddl_reach.h
 *		Finds the tables that the DDL of a decoded transaction may have affected.
 */
#ifndef OUTBOX_CDC_PLUGIN_DDL_REACH_H
#define OUTBOX_CDC_PLUGIN_DDL_REACH_H

#include "replication/reorderbuffer.h"

#include "catalog/capture.h"

/*
 * Returns the OIDs of relations, each once. Some may be no tables, or may not exist. Call it under
 * a historic snapshot without the transaction; "committed" is one with it.
 */
extern List *ddl_reach(ReorderBufferTXN *txn, Snapshot committed, const Capture *capture);

#endif

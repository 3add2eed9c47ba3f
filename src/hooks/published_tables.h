/*
 * published_tables.h
 *		Has a table backfilled when a user adds it to a publication that a pipeline reads.
 */
#ifndef OUTBOX_CDC_HOOKS_PUBLISHED_TABLES_H
#define OUTBOX_CDC_HOOKS_PUBLISHED_TABLES_H

#include "nodes/nodes.h"

typedef struct PublishedTables PublishedTables;

/* Around any utility statement. The first returns NULL if it is of no concern. */
extern PublishedTables *published_tables_before(const Node *statement);
extern void published_tables_after(const PublishedTables *before);

#endif

/*
 * viewed_table.h
 *		The table whose records a caller has asked to see, with the pipeline's routing for it.
 */
#ifndef OUTBOX_CDC_MONITOR_VIEWED_TABLE_H
#define OUTBOX_CDC_MONITOR_VIEWED_TABLE_H

#include "plugin/relation_cache.h"

typedef struct ViewedTable
{
	Oid oid;
	const char *name; /* qualified and quoted */
	Relation relation;
	const Capture *capture;
	const char *database_name;
	RelationCache *cache;
} ViewedTable;

/* Whether the caller may select some of the table, which must exist. */
extern bool viewed_table_is_readable(Oid table);

/*
 * Raises an error unless the pipeline captures the table, and the caller may select some of it.
 * The caller closes the relation. The rest lives as long as CurrentMemoryContext.
 */
extern ViewedTable viewed_table_open(const Pipeline *pipeline, Oid table);

/* Whether the caller has SELECT on the column, by itself or with its table. */
extern bool viewed_table_may_select(const ViewedTable *table, AttrNumber column);

/*
 * Returns the routing of the table or of one below it, or NULL if that is gone or not captured.
 * Call it under encode_pin_settings_locally().
 */
extern const CachedRelation *viewed_table_routing(const ViewedTable *table, Oid leaf);

#endif

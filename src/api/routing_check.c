/*
 * routing_check.c
 *		Prepares tables' routing as the worker would, so that its errors reach the caller.
 */
#include "postgres.h"

#include "access/relation.h"
#include "utils/memutils.h"

#include "api/routing_check.h"
#include "plugin/relation_cache.h"
#include "route/topic_claims.h"

bool
option_affects_routing(const char *name)
{
	static const char *const prefixes[] = {"topic",	  "table.include", "table.exclude",
										   "schema.", "publish.",	   DEFAULTS_OPTION};

	for (size_t i = 0; i < lengthof(prefixes); i++)
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return option_lookup(name)->scope == SCOPE_TABLE && !option_is_for_outboxes(name) &&
		   strstr(name, "snapshot.") == NULL;
}

/* A partitioned table has the columns of its partitions, and stands for them. */
static void
prepare_routing(const Capture *capture, Oid table)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc routing", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	Relation relation = try_relation_open(table, AccessShareLock);

	if (relation != NULL)
	{
		(void) relation_cache_get(relation_cache_create(capture, ROWS_FROM_WAL), relation, 0);
		relation_close(relation, AccessShareLock);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
}

void
routing_check_tables(const Capture *capture, List *tables)
{
	TopicClaims *claims = topic_claims_create(capture);
	ListCell *cell;

	topic_claims_add_all(claims, list_difference_oid(capture_tables(capture), tables), false);
	topic_claims_add_all(claims, tables, true);
	foreach (cell, tables)
		prepare_routing(capture, lfirst_oid(cell));
}

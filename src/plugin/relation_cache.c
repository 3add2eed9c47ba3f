/*
 * relation_cache.c
 *		Decides once per relation whether it is published, and prepares its routing.
 *
 * Invalidation callbacks can fire in the middle of a change, so they only mark entries stale;
 * memory is freed at the next look-up. They cannot be unregistered either, so they outlive any
 * one cache.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "plugin/relation_cache.h"
#include "plugin/table_key.h"

#define STALE 0

/* Entries of dropped tables are never looked up again, so stale ones are swept now and then. */
#define SWEEP_INTERVAL 4096

struct RelationCache
{
	const Capture *capture;
	RowOrigin origin;
	MemoryContext context;
	MemoryContextCallback on_destroy;
	HTAB *entries;
	CachedRelation *latest;
	uint64 generation;
	int additions_since_sweep;
};

static RelationCache *active_cache = NULL;

static void
invalidate_relation(Datum argument, Oid relid)
{
	CachedRelation *entry;

	if (active_cache == NULL)
		return;
	entry = hash_search(active_cache->entries, &relid, HASH_FIND, NULL);
	if (!OidIsValid(relid) || (entry != NULL && entry->is_ancestor))
		active_cache->generation++;
	else if (entry != NULL)
		entry->generation = STALE;
}

static void
invalidate_all(Datum argument, int syscache, uint32 hash_value)
{
	if (active_cache != NULL)
		active_cache->generation++;
}

static void
forget_cache(void *cache)
{
	if (active_cache == cache)
		active_cache = NULL;
}

static void
register_callbacks(void)
{
	static bool registered = false;

	if (registered)
		return;
	CacheRegisterRelcacheCallback(invalidate_relation, (Datum) 0);
	CacheRegisterSyscacheCallback(NAMESPACEOID, invalidate_all, (Datum) 0);
	CacheRegisterSyscacheCallback(PUBLICATIONOID, invalidate_all, (Datum) 0);
	CacheRegisterSyscacheCallback(PUBLICATIONRELMAP, invalidate_all, (Datum) 0);
	CacheRegisterSyscacheCallback(PUBLICATIONNAMESPACEMAP, invalidate_all, (Datum) 0);
	registered = true;
}

RelationCache *
relation_cache_create(const Capture *capture, RowOrigin origin)
{
	RelationCache *cache = palloc0(sizeof(RelationCache));
	HASHCTL layout = {
		.keysize = sizeof(Oid),
		.entrysize = sizeof(CachedRelation),
		.hcxt = CurrentMemoryContext,
	};

	cache->capture = capture;
	cache->origin = origin;
	cache->context = CurrentMemoryContext;
	cache->generation = STALE + 1;
	cache->entries =
		hash_create("outbox_cdc relations", 128, &layout, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	cache->on_destroy.func = forget_cache;
	cache->on_destroy.arg = cache;
	MemoryContextRegisterResetCallback(cache->context, &cache->on_destroy);
	register_callbacks();
	active_cache = cache;
	return cache;
}

static CachedRelation *
find_or_add(RelationCache *cache, Oid relid)
{
	bool found;
	CachedRelation *entry = hash_search(cache->entries, &relid, HASH_ENTER, &found);

	if (!found)
	{
		*entry = (CachedRelation){.relid = relid, .generation = STALE};
		cache->additions_since_sweep++;
	}
	return entry;
}

static void
clear_entry(CachedRelation *entry)
{
	if (entry->context != NULL)
		MemoryContextDelete(entry->context);
	*entry = (CachedRelation){.relid = entry->relid, .is_ancestor = entry->is_ancestor};
}

static void
sweep(RelationCache *cache)
{
	HASH_SEQ_STATUS scan;
	CachedRelation *entry;

	hash_seq_init(&scan, cache->entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (entry->generation == cache->generation || entry->is_ancestor)
			continue;
		clear_entry(entry);
		hash_search(cache->entries, &entry->relid, HASH_REMOVE, NULL);
	}
	cache->additions_since_sweep = 0;
}

/* Returns the selection that covers the relation, or NULL. */
static const TableSelection *
find_coverage(const Capture *capture, Oid relid, List *ancestors, XLogRecPtr commit_lsn,
			  Coverage *coverage)
{
	const TableSelection *selection = publication_lookup(capture->publication_name);

	if (selection != NULL)
		*coverage = publication_coverage(selection, relid, ancestors);

	if (selection == NULL || coverage->filtered)
	{
		if (capture->repaired != NULL && commit_lsn < capture->repaired_lsn)
		{
			selection = capture->repaired;
			*coverage = publication_coverage(selection, relid, ancestors);
		}
		else if (selection != NULL)
			publication_refuse_filter(capture->publication_name, coverage->topmost);
		else if (capture->repaired != NULL)
			publication_refuse_missing(capture->publication_name);
		else
			return NULL; /* a slot read by hand may be older than the publication */
	}
	return OidIsValid(coverage->topmost) ? selection : NULL;
}

static RoutedTable *
route_changes(CachedRelation *entry, Relation relation, RowOrigin origin, const Options *options)
{
	Relation published = RelationIdGetRelation(entry->published_as);
	RoutedTable *table;

	if (!RelationIsValid(published))
		elog(ERROR, "could not open relation with OID %u", entry->published_as);
	entry->has_identity = table_has_replica_identity(relation);
	table = routed_table_create(relation, published, table_record_key(relation, published, options),
								origin, options);
	RelationClose(published);
	return table;
}

static void
prepare_routing(RelationCache *cache, CachedRelation *entry, Relation relation, Oid captured_as)
{
	const Options *options = capture_table_options(cache->capture, captured_as);
	MemoryContext scratch = CurrentMemoryContext;

	entry->context =
		AllocSetContextCreate(cache->context, "outbox_cdc relation", ALLOCSET_SMALL_SIZES);
	MemoryContextSwitchTo(entry->context);
	entry->old_row = row_create(RelationGetNumberOfAttributes(relation));
	entry->new_row = row_create(RelationGetNumberOfAttributes(relation));
	if (capture_is_outbox(cache->capture, captured_as))
	{
		entry->operations |= OPERATION_UPDATE;
		entry->outbox = outbox_create(RelationGetDescr(relation),
									  psprintf("table %s", qualified_table_name(captured_as)),
									  captured_as, options);
	}
	else
		entry->table = route_changes(entry, relation, cache->origin, options);
	MemoryContextSwitchTo(scratch);
}

static void
fill_entry(RelationCache *cache, CachedRelation *entry, Relation relation, XLogRecPtr commit_lsn)
{
	const Capture *capture = cache->capture;
	const TableSelection *selection;
	Coverage coverage = {InvalidOid, false};
	List *ancestors;
	ListCell *cell;

	if (!table_can_be_captured(relation))
		return;

	ancestors = table_ancestors(entry->relid);
	foreach (cell, ancestors)
		find_or_add(cache, lfirst_oid(cell))->is_ancestor = true;

	selection = find_coverage(capture, entry->relid, ancestors, commit_lsn, &coverage);
	if (selection == NULL)
		return;
	entry->operations = capture_operations(capture, selection, coverage.topmost);
	entry->published_as =
		capture->options->publish_via_partition_root ? coverage.topmost : entry->relid;
	prepare_routing(cache, entry, relation, coverage.topmost);
}

CachedRelation *
relation_cache_get(RelationCache *cache, Relation relation, XLogRecPtr commit_lsn)
{
	Oid relid = RelationGetRelid(relation);
	CachedRelation *entry = cache->latest;

	if (entry == NULL || entry->relid != relid)
	{
		if (unlikely(cache->additions_since_sweep >= SWEEP_INTERVAL))
			sweep(cache);
		entry = cache->latest = find_or_add(cache, relid);
	}
	if (unlikely(entry->generation != cache->generation ||
				 (entry->table != NULL && !routed_table_is_current(entry->table))))
	{
		clear_entry(entry);

		/* Set first, so that an invalidation that arrives while filling is not lost. */
		entry->generation = cache->generation;
		fill_entry(cache, entry, relation, commit_lsn);
	}
	return entry;
}

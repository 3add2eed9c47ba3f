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
#include "route/hiding.h"
#include "route/topic.h"

#define STALE 0

/* With thousands of tables, blocks that double in size would be half empty. */
#define ENTRY_BLOCK_SIZE 2048

/* Entries of dropped tables are never looked up again, so stale ones are swept now and then. */
#define SWEEP_INTERVAL 4096

struct RelationCache
{
	const Capture *capture;
	RowOrigin origin;
	TopicClaims *claims;
	List *former_names;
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
	if (!OidIsValid(relid) || (entry != NULL && entry->has_dependents))
		active_cache->generation++;

	/* Dependents register again when they are rebuilt, so a dropped relation can be swept. */
	if (entry != NULL)
	{
		entry->generation = STALE;
		entry->has_dependents = false;
	}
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
	cache->claims = topic_claims_create(capture);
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

bool
relation_cache_is_active(const RelationCache *cache)
{
	return cache == active_cache;
}

void
relation_cache_claim_topics(RelationCache *cache)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc claims", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);

	topic_claims_add_all(cache->claims, capture_tables(cache->capture), false);
	if (cache->capture->hidden != NULL)
		hidden_prepare_decoding(cache->capture->hidden);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
}

void
relation_cache_add_former_name(RelationCache *cache, char *name)
{
	cache->former_names = lappend(cache->former_names, name);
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
depend_on(RelationCache *cache, List *relids)
{
	ListCell *cell;

	foreach (cell, relids)
		find_or_add(cache, lfirst_oid(cell))->has_dependents = true;
}

static void
clear_entry(CachedRelation *entry)
{
	if (entry->context != NULL)
		MemoryContextDelete(entry->context);
	*entry = (CachedRelation){.relid = entry->relid, .has_dependents = entry->has_dependents};
}

static void
sweep(RelationCache *cache)
{
	HASH_SEQ_STATUS scan;
	CachedRelation *entry;

	hash_seq_init(&scan, cache->entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (entry->generation == cache->generation || entry->has_dependents)
			continue;
		clear_entry(entry);
		hash_search(cache->entries, &entry->relid, HASH_REMOVE, NULL);
	}
	cache->additions_since_sweep = 0;
}

static RoutedTable *
route_changes(RelationCache *cache, CachedRelation *entry, Relation relation,
			  const ColumnFilter *filter, const Options *options)
{
	Relation published = RelationIdGetRelation(entry->published_as);
	RoutedTable *table;

	if (!RelationIsValid(published))
		elog(ERROR, "could not open relation with OID %u", entry->published_as);
	depend_on(cache, table_key_candidates(published));
	if (published != relation)
		depend_on(cache, table_key_candidates(relation));
	entry->has_identity = table_has_replica_identity(relation);
	table = routed_table_create(relation, published, table_record_key(relation, published, options),
								cache->origin, filter, options);
	RelationClose(published);
	return table;
}

static void
route_outbox(CachedRelation *entry, Relation relation, Oid captured_as, const ColumnFilter *filter,
			 const Options *options)
{
	TupleDesc columns = column_filter_descriptor(filter, RelationGetDescr(relation));

	entry->operations |= OPERATION_UPDATE;
	entry->outbox = outbox_create(columns, psprintf("table %s", qualified_table_name(captured_as)),
								  captured_as, options);
	if (options->filters.masks == NIL && list_length(filter->options) == 1 &&
		filter->remembered == NIL)
		return;
	entry->outbox_masks = palloc0(columns->natts * sizeof(ColumnMask *));
	for (int i = 0; i < columns->natts; i++)
		if (column_is_in_wal(TupleDescAttr(columns, i)))
			entry->outbox_masks[i] = column_filter_mask(filter, TupleDescAttr(columns, i));
}

static void
prepare_routing(RelationCache *cache, CachedRelation *entry, Relation relation, Coverage coverage,
				XLogRecPtr commit_lsn)
{
	const Options *options = capture_table_options(cache->capture, coverage.topmost);
	ColumnFilter filter = column_filter_for(entry->relid, coverage.filter, options);
	MemoryContext scratch = CurrentMemoryContext;

	filter.table_names = list_concat(filter.table_names, cache->former_names);
	column_filter_add_own_options(&filter, cache->capture, coverage.topmost);

	/*
	 * For a pipeline, DDL and the SQL functions remember what is hidden. The plugin on its own can
	 * learn that only from the changes that it sees.
	 */
	if (cache->capture->pipeline_id == NULL && relation->rd_rel->relkind == RELKIND_RELATION)
		hiding_remember_filter(cache->capture, &filter);
	entry->has_own_filters =
		list_length(filter.options) > 1 ||
		(filter.column_list != NIL && coverage.filter->table != entry->published_as);
	entry->context = AllocSetContextCreate(cache->context, "outbox_cdc relation", 0,
										   ENTRY_BLOCK_SIZE, ENTRY_BLOCK_SIZE);
	MemoryContextSwitchTo(entry->context);
	entry->column_count = RelationGetNumberOfAttributes(relation);
	entry->old_row = row_create(entry->column_count);
	entry->new_row = row_create(entry->column_count);
	entry->row_filter = row_filter_create(cache->capture, relation, coverage, commit_lsn);
	if (capture_is_outbox(cache->capture, coverage.topmost))
		route_outbox(entry, relation, coverage.topmost, &filter, options);
	else
		entry->table = route_changes(cache, entry, relation, &filter, options);
	MemoryContextSwitchTo(scratch);
}

int
relation_withheld_operations(const Capture *capture, const TableSelection *selection, Oid table,
							 List *ancestors)
{
	TableSelection whole = *selection;

	whole.names = NULL;
	whole.owner = InvalidOid;
	if (capture->publication_is_table_list ||
		!OidIsValid(publication_coverage(&whole, table, ancestors).topmost))
		return 0;
	return selection->operations;
}

static void
fill_entry(RelationCache *cache, CachedRelation *entry, Relation relation, XLogRecPtr commit_lsn)
{
	const Capture *capture = cache->capture;
	const TableSelection *selection;
	Coverage coverage;
	Oid rival;
	List *ancestors;

	if (!table_can_be_captured(relation))
		return;

	ancestors = table_ancestors(entry->relid);
	depend_on(cache, ancestors);

	/* A slot that is read by hand may be older than the publication. */
	selection = capture_selection_at(capture, commit_lsn);
	if (selection == NULL && capture->repaired != NULL)
		publication_refuse_missing(capture->publication_name);
	if (selection == NULL)
		return;
	coverage = publication_coverage(selection, entry->relid, ancestors);
	if (!OidIsValid(coverage.topmost))
	{
		entry->withheld_operations =
			relation_withheld_operations(capture, selection, entry->relid, ancestors);
		return;
	}

	entry->operations = capture_operations(capture, selection, coverage.topmost);
	entry->published_as =
		capture->options->publish_via_partition_root ? coverage.topmost : entry->relid;
	if (OidIsValid(rival = topic_claims_add(cache->claims, entry->published_as)))
		topic_claims_refuse(capture, entry->published_as, rival);
	prepare_routing(cache, entry, relation, coverage, commit_lsn);
	if (entry->table != NULL)
		entry->withheld_operations =
			entry->table->options->skipped_operations &
			(capture->publication_is_table_list ? OPERATIONS_ALL : selection->operations);
	entry->follows_keys =
		entry->table != NULL && (entry->operations & (OPERATION_INSERT | OPERATION_DELETE)) &&
		(capture->publication_is_table_list || (selection->operations & OPERATION_UPDATE));
}

void
relation_cache_distrust(CachedRelation *entry)
{
	entry->generation = STALE;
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

static void
mask_outbox_row(const CachedRelation *entry, const Row *row)
{
	for (int i = 0; entry->outbox_masks != NULL && i < entry->column_count; i++)
		if (entry->outbox_masks[i] != NULL && !row->nulls[i])
			row->values[i] = column_mask_apply(entry->outbox_masks[i], row->values[i]);
}

static void
refuse_outbox_update(const CachedRelation *entry)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errreason(REASON_EVENT_BLOCKED),
			errmsg("a row of outbox table %s was updated", qualified_table_name(entry->relid)),
			errhint("Set table.op.invalid.behavior to warn, to pass over all updates."));
}

void
relation_route(const CachedRelation *entry, Router *router, Change change)
{
	if (entry->outbox != NULL && change.operation != OPERATION_INSERT)
		refuse_outbox_update(entry);
	if (entry->row_filter != NULL && (change.operation & OPERATIONS_NEEDING_IDENTITY))
		row_filter_refuse_unasked_keys(entry->row_filter, entry->operations);
	if (entry->row_filter != NULL &&
		!row_filter_apply(entry->row_filter, entry->table ? &entry->table->key : NULL, &change))
		return;
	if (entry->outbox == NULL)
		router_route(router, entry->table, &change);
	else
	{
		mask_outbox_row(entry, change.new_row);
		router_route_outbox(router, entry->outbox, change.new_row);
	}
}

void
relation_route_snapshot(const CachedRelation *entry, Router *router, const Row *row)
{
	mask_outbox_row(entry, row);
	if (entry->outbox != NULL)
		router_route_outbox(router, entry->outbox, row);
	else
		router_route_snapshot(router, entry->table, row);
}

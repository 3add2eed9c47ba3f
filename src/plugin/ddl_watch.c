/*
 * ddl_watch.c
 *		Finds what the DDL of a decoded transaction does to captured tables.
 *
 * The transaction's invalidations say which tables it touches. They are compared with the catalog
 * as it would be at the commit without this transaction. So nothing has to be stored, the DDL of an
 * overlapping transaction is not taken for this one's, and a replay finds the same again.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "storage/sinval.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "options/name_list.h"
#include "plugin/ddl_watch.h"
#include "plugin/historic_cache.h"
#include "plugin/table_key.h"

typedef struct TableState
{
	Oid captured_as; /* or invalid */
	Oid parent;
	const char *name;
	char persistence;
	Oid file;
	uint32 column_writers; /* changes whenever a column is altered */
	int last_default;	   /* the last column that older rows have a default for */
	int columns;
	const char *shape; /* NULL unless its events are to be announced */
} TableState;

typedef struct WatchedTable
{
	Oid table; /* hash key */
	bool existed;
	bool has_unpublished_rows;
	bool has_rewritten_rows; /* by ALTER TABLE */
	TableState before;
	const char *announced_shape; /* at first, that of "before" */
} WatchedTable;

struct DdlWatch
{
	const Capture *capture;
	RecordSink *sink;
	MemoryContext transaction_context;
	XLogRecPtr commit_lsn;
	HTAB *watched;
	List *in_order;
};

static HTAB *
create_table_hash(void)
{
	HASHCTL layout = {
		.keysize = sizeof(Oid), .entrysize = sizeof(WatchedTable), .hcxt = CurrentMemoryContext};

	return hash_create("outbox_cdc altered tables", 16, &layout,
					   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

DdlWatch *
ddl_watch_create(const Capture *capture, RecordSink *sink)
{
	DdlWatch *watch = palloc0(sizeof(DdlWatch));

	watch->capture = capture;
	watch->sink = sink;
	watch->transaction_context =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc DDL", ALLOCSET_SMALL_SIZES);
	return watch;
}

static void
read_columns(Relation table, TableState *state)
{
	state->columns = RelationGetNumberOfAttributes(table);
	for (int number = 1; number <= state->columns; number++)
	{
		HeapTuple tuple = SearchSysCacheAttNum(RelationGetRelid(table), (int16) number);

		if (!HeapTupleIsValid(tuple))
			continue;
		state->column_writers =
			state->column_writers * 31 + HeapTupleHeaderGetRawXmin(tuple->t_data);
		if (((Form_pg_attribute) GETSTRUCT(tuple))->atthasmissing)
			state->last_default = number;
		ReleaseSysCache(tuple);
	}
}

static const char *
shape_of(const Capture *capture, Relation table, const Coverage *coverage)
{
	Oid relid = RelationGetRelid(table);
	const Options *options = capture_table_options(capture, coverage->topmost);
	bool names_events = options->publish_via_partition_root
							? relid == coverage->topmost
							: table->rd_rel->relkind == RELKIND_RELATION;
	ColumnFilter filter;

	if (!options->schema_changes || !names_events || capture_is_outbox(capture, coverage->topmost))
		return NULL;
	filter = column_filter_for(relid, coverage->filter, options);
	column_filter_add_own_options(&filter, capture, coverage->topmost);
	return schema_change_describe(RelationGetDescr(table),
								  table_record_key(table, table, options).columns, &filter);
}

/* Returns false if there is no such table of a user's. */
static bool
read_state(const DdlWatch *watch, Oid relid, TableState *state)
{
	char kind = get_rel_relkind(relid);
	const TableSelection *selection;
	Coverage coverage = {InvalidOid};
	Relation table;
	List *ancestors;

	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
		relid < FirstNormalObjectId || get_rel_persistence(relid) == RELPERSISTENCE_TEMP ||
		!RelationIsValid(table = RelationIdGetRelation(relid)))
		return false;

	ancestors = table_ancestors(relid);
	selection = capture_selection_at(watch->capture, watch->commit_lsn);
	if (selection != NULL && table_can_be_captured(table))
		coverage = publication_coverage(selection, relid, ancestors);
	*state = (TableState){coverage.topmost, ancestors ? linitial_oid(ancestors) : InvalidOid,
						  plain_table_name(relid), table->rd_rel->relpersistence,
						  table->rd_rel->relfilenode};
	if (OidIsValid(coverage.topmost))
	{
		read_columns(table, state);
		state->shape = shape_of(watch->capture, table, &coverage);
	}
	RelationClose(table);
	return true;
}

static void
watch_table(DdlWatch *watch, Oid relid)
{
	WatchedTable *entry;
	bool found;

	if (watch->watched == NULL)
		watch->watched = create_table_hash();
	entry = hash_search(watch->watched, &relid, HASH_ENTER, &found);
	if (found)
		return;
	*entry = (WatchedTable){relid};
	entry->existed = read_state(watch, relid, &entry->before);
	entry->announced_shape = entry->before.shape;
	watch->in_order = lappend(watch->in_order, entry);
}

/* DDL on an index can change its table's key, and may invalidate only the index. */
static Oid
table_affected_by(Oid relid)
{
	Oid table = IndexGetRelation(relid, true);

	return OidIsValid(table) ? table : relid;
}

/*
 * Returns the snapshot as of the commit, less the transaction itself, which the builder has already
 * counted as committed.
 */
static Snapshot
snapshot_without(ReorderBufferTXN *txn, SnapBuild *builder)
{
	Snapshot snapshot = historic_snapshot_copy(compat_latest_historic_snapshot(builder));
	uint32 own_count;
	const TransactionId *own = transaction_xids(txn, &own_count);
	uint32 kept = 0;

	for (uint32 i = 0; i < snapshot->xcnt; i++)
		if (bsearch(&snapshot->xip[i], own, own_count, sizeof(TransactionId), xidComparator) ==
			NULL)
			snapshot->xip[kept++] = snapshot->xip[i];
	snapshot->xcnt = kept;
	return snapshot;
}

bool
ddl_watch_begin(DdlWatch *watch, ReorderBufferTXN *txn, SnapBuild *builder)
{
	MemoryContext previous;

	if (likely(txn->ninvalidations == 0))
		return false;
	MemoryContextReset(watch->transaction_context);
	watch->watched = NULL;
	watch->in_order = NIL;
	watch->commit_lsn = txn->final_lsn;

	previous = MemoryContextSwitchTo(watch->transaction_context);
	SetupHistoricSnapshot(snapshot_without(txn, builder), NULL);
	historic_cache_follow(txn->final_lsn);
	for (uint32 i = 0; i < txn->ninvalidations; i++)
	{
		const SharedInvalidationMessage *message = &txn->invalidations[i];

		if (message->id == SHAREDINVALRELCACHE_ID && message->rc.dbId == MyDatabaseId &&
			message->rc.relId >= FirstNormalObjectId)
			watch_table(watch, table_affected_by(message->rc.relId));
	}
	SetupHistoricSnapshot(txn->base_snapshot, txn->tuplecid_hash);
	MemoryContextSwitchTo(previous);
	return watch->watched != NULL;
}

void
ddl_watch_note_unpublished(DdlWatch *watch, Oid table)
{
	WatchedTable *entry = hash_search(watch->watched, &table, HASH_FIND, NULL);

	if (entry != NULL)
		entry->has_unpublished_rows = true;
}

void
ddl_watch_note_rewrite(DdlWatch *watch, Oid table)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	WatchedTable *entry;

	if (!HeapTupleIsValid(tuple))
		return;
	entry = hash_search(watch->watched, &((Form_pg_class) GETSTRUCT(tuple))->relrewrite, HASH_FIND,
						NULL);
	if (entry != NULL)
		entry->has_rewritten_rows = true;
	ReleaseSysCache(tuple);
}

static SchemaChange *
take_change(DdlWatch *watch, WatchedTable *entry, const char *shape)
{
	const char *former = entry->announced_shape;
	SchemaChange *change;

	if (shape == NULL || (former != NULL && strcmp(former, shape) == 0))
		return NULL;
	change = former ? palloc(sizeof(SchemaChange)) : NULL;
	if (change != NULL)
		*change = (SchemaChange){entry->table, watch->commit_lsn, former, shape};
	entry->announced_shape = MemoryContextStrdup(watch->transaction_context, shape);
	return change;
}

SchemaChange *
ddl_watch_take_change(DdlWatch *watch, Oid table)
{
	WatchedTable *entry = hash_search(watch->watched, &table, HASH_FIND, NULL);
	TableState now;

	if (entry == NULL || !watch->capture->options->schema_changes ||
		!read_state(watch, table, &now))
		return NULL;
	return take_change(watch, entry, now.shape);
}

/*
 * Whether ALTER TABLE has rewritten the table. VACUUM FULL, CLUSTER and TRUNCATE give it a new file
 * too, but leave its columns alone, with one exception: the first two clear the defaults that older
 * rows had. They are then told apart by logging whole pages, so that no row of theirs is decoded.
 */
static bool
was_rewritten(const WatchedTable *entry, const TableState *now)
{
	const TableState *before = &entry->before;

	return now->file != before->file && now->column_writers != before->column_writers &&
		   (before->last_default == 0 || entry->has_rewritten_rows);
}

/* Describes how the DDL has changed the table's rows with no events, or returns NULL. */
static const char *
unpublished_change(const WatchedTable *entry, const TableState *now)
{
	const TableState *before = &entry->before;
	bool was_captured = OidIsValid(before->captured_as);
	bool is_captured = OidIsValid(now->captured_as);

	if (was_captured && now->persistence != before->persistence)
		return "was made unlogged, and its changes are not published";
	if (!is_captured || (!entry->existed && !entry->has_unpublished_rows))
		return NULL;
	if (!was_captured && entry->existed && now->persistence != before->persistence)
		return "was made logged, and its rows are not published";
	if (now->captured_as != entry->table && now->parent != before->parent)
		return "was attached as a partition, and the rows that it had are not published";
	if (!was_captured)
		return entry->existed && strcmp(now->name, before->name) != 0
				   ? "is captured under its new name, and the rows that it had are not published"
				   : NULL;
	if (was_rewritten(entry, now))
		return "was rewritten, and the new values of its rows are not published";
	if (now->last_default > before->columns)
		return "has a new column with a default, which its existing rows are not published with";
	return NULL;
}

static void
warn_if_unpublished(const DdlWatch *watch, const WatchedTable *entry, const TableState *now)
{
	const char *what = unpublished_change(entry, now);
	const char *name;

	if (what == NULL || capture_is_outbox(watch->capture, now->captured_as))
		return;
	name = qualified_table_name(entry->table);
	watch->sink->warn(
		watch->sink,
		&(Problem){
			REASON_UNPUBLISHED_CHANGE, entry->table, psprintf("table %s %s", name, what),
			psprintf("%s its rows as they are now: SELECT cdc_snapshot(%s, %s).",
					 OidIsValid(now->captured_as) ? "To send" : "Once it is logged again, to send",
					 quote_literal_cstr(watch->capture->name), quote_literal_cstr(name)),
			.mend = MEND_SNAPSHOT});
}

List *
ddl_watch_end(DdlWatch *watch)
{
	List *changes = NIL;
	ListCell *cell;

	foreach (cell, watch->in_order)
	{
		WatchedTable *entry = lfirst(cell);
		SchemaChange *change;
		TableState now;

		if (read_state(watch, entry->table, &now))
		{
			warn_if_unpublished(watch, entry, &now);
			if ((change = take_change(watch, entry, now.shape)) != NULL)
				changes = lappend(changes, change);
		}
	}
	return changes;
}

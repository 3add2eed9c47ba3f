/*
 * ddl_watch.c
 *		Finds what the DDL of a decoded transaction does to captured tables.
 *
 * Each table that the DDL may have affected is compared with the catalog as it would be at the
 * commit without this transaction. So nothing has to be stored, the DDL of an overlapping
 * transaction is not taken for this one's, and a replay finds the same again. A table is also
 * looked at before its rows are published in between, since the DDL may be undone after them.
 *
 * For a table that stays captured, its form says what has drifted: see table_form.c. This file adds
 * what no form shows, which is that a table has been rewritten, or has come or gone.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/partition.h"
#include "miscadmin.h"
#include "storage/sinval.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/ddl_note.h"
#include "common/oid_list.h"
#include "common/transaction.h"
#include "compat.h"
#include "options/name_list.h"
#include "plugin/ddl_reach.h"
#include "plugin/ddl_watch.h"
#include "plugin/drift_report.h"
#include "plugin/historic_cache.h"
#include "plugin/table_key.h"

/* All zeros if there is no such table of a user's. */
typedef struct TableState
{
	const char *name; /* quoted, with its schema */
	const char *plain_name;
	List *ancestors;
	Oid owner;
	bool is_logged;
	Oid file;
	int columns;
	bool is_listed; /* the publication names this very table */

	Oid captured_as;	   /* if this is invalid, the rest is unset */
	const TableForm *form; /* NULL for an outbox, and for a partition that is being detached */
	const char *shape;	   /* NULL without schema changes */
	bool names_events;
} TableState;

typedef struct WatchedTable
{
	Oid table; /* hash key */
	TableState before;
	TableState latest;	   /* when it was last looked at */
	CommandId looked_at;   /* invalid until it has had a published change */
	Drift drift;		   /* up to "latest" */
	MemoryContext interim; /* holds "latest" between the transaction's start and its end; or NULL */
	bool has_unpublished_rows;
	bool has_rewritten_rows;	 /* by ALTER TABLE; VACUUM FULL and CLUSTER log only whole pages */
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
	List *notes;   /* their hash values, sorted as OIDs */
	Oid last_copy; /* that a rewrite has been noted for */
};

static const Drift no_drift = {MEND_NONE};

DdlWatch *
ddl_watch_create(const Capture *capture, RecordSink *sink)
{
	DdlWatch *watch = palloc0(sizeof(DdlWatch));

	watch->capture = capture;
	watch->sink = sink;
	watch->transaction_context =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc DDL", ALLOCSET_DEFAULT_SIZES);
	return watch;
}

static WatchedTable *
find_watched(const DdlWatch *watch, Oid table)
{
	return hash_search(watch->watched, &table, HASH_FIND, NULL);
}

static bool
has_note(const DdlWatch *watch, DdlNote note, Oid table, int column)
{
	return watch->notes != NIL &&
		   sorted_oids_have(watch->notes, ddl_note_hash(note, table, (AttrNumber) column));
}

static bool
is_captured(const TableState *state)
{
	return OidIsValid(state->captured_as);
}

/* ---- Looking at tables ---- */

static const char *
shape_of(const Capture *capture, Relation table, const Coverage *coverage)
{
	const Options *options = capture_table_options(capture, coverage->topmost);
	ColumnFilter filter = column_filter_for(RelationGetRelid(table), coverage->filter, options);

	column_filter_add_own_options(&filter, capture, coverage->topmost);
	return schema_change_describe(RelationGetDescr(table),
								  table_record_key(table, table, options).columns, &filter);
}

static void
load_relation(void *relid)
{
	Relation table = RelationIdGetRelation(*(Oid *) relid);

	if (RelationIsValid(table))
		RelationClose(table);
}

/*
 * Returns NULL if the table cannot be opened. For a user catalog table, PostgreSQL looks for the
 * present file, and raises an error if the table has been dropped since.
 */
static Relation
open_if_possible(Oid relid)
{
	ErrorData *error = subtransaction_catch(load_relation, &relid);

	if (error != NULL && error_is_passing(error))
		ReThrowError(error);
	return error == NULL ? RelationIdGetRelation(relid) : NULL;
}

static void
read_capture(const DdlWatch *watch, const TableSelection *selection, Oid relid, TableState *state)
{
	const Capture *capture = watch->capture;
	bool is_detaching = get_rel_relispartition(relid) && state->ancestors == NIL;
	Coverage coverage;
	Relation table;

	/*
	 * The first transaction of DETACH CONCURRENTLY need not invalidate the partition, so that
	 * counts as attached until the second.
	 */
	if (is_detaching)
	{
		Oid parent = get_partition_parent(relid, true);

		state->ancestors = lcons_oid(parent, table_ancestors(parent));
	}
	if (selection == NULL || !table_oid_can_be_captured(relid))
		return;
	state->is_listed = SearchSysCacheExists2(PUBLICATIONRELMAP, ObjectIdGetDatum(relid),
											 ObjectIdGetDatum(selection->publication));
	coverage = publication_coverage(selection, relid, state->ancestors);
	state->captured_as = coverage.topmost;
	if (!is_captured(state) || is_detaching || (table = open_if_possible(relid)) == NULL)
		return;
	state->form = table_form_read(capture, selection, table, coverage);
	state->names_events = capture->options->publish_via_partition_root
							  ? relid == coverage.topmost
							  : table->rd_rel->relkind == RELKIND_RELATION;
	if (capture->options->schema_changes && state->form != NULL &&
		(state->names_events || relid == coverage.topmost))
		state->shape = shape_of(capture, table, &coverage);
	RelationClose(table);
}

/* The selection may be NULL. The result is in CurrentMemoryContext. */
static TableState
read_state(const DdlWatch *watch, const TableSelection *selection, Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	TableState state = {NULL};
	FormData_pg_class class;

	if (!HeapTupleIsValid(tuple))
		return state;
	memcpy(&class, GETSTRUCT(tuple), CLASS_TUPLE_SIZE);
	ReleaseSysCache(tuple);
	if ((class.relkind != RELKIND_RELATION && class.relkind != RELKIND_PARTITIONED_TABLE) ||
		class.relpersistence == RELPERSISTENCE_TEMP)
		return state;

	state.name = qualified_table_name(relid);
	state.plain_name = plain_table_name(relid);
	state.ancestors = table_ancestors(relid);
	state.is_logged = class.relpersistence == RELPERSISTENCE_PERMANENT;
	state.owner = class.relowner;
	state.file = class.relfilenode;
	state.columns = class.relnatts;
	read_capture(watch, selection, relid, &state);
	return state;
}

/* Compares two states of a table that is captured in both. */
static Drift
drift_between(const DdlWatch *watch, const WatchedTable *entry, const TableState *before,
			  const TableState *after)
{
	bool has_new_file = after->file != before->file;
	bool is_rewritten = has_new_file && entry->has_rewritten_rows;
	bool is_described = has_note(watch, NOTE_DESCRIBED, entry->table, 0);
	Bitmapset *recomputed = NULL;
	Bitmapset *reused_names = NULL;
	Drift drift;

	for (int column = 1; column <= after->columns; column++)
	{
		bool is_new = column > before->columns;

		/* CLUSTER, too, writes a new column's default into the rows, and then forgets it. */
		if ((is_new ? has_new_file : is_rewritten) &&
			(is_described ? has_note(watch, NOTE_RECOMPUTED, entry->table, column) : is_new))
			recomputed = bms_add_member(recomputed, column);
		if (is_new && has_note(watch, NOTE_NAME_REUSED, entry->table, column))
			reused_names = bms_add_member(reused_names, column);
	}
	drift = table_form_compare(before->form, after->form, (ValueChanges){recomputed, reused_names});
	if (is_rewritten && !is_described)
		drift = drift_worse(drift, (Drift){MEND_COMPARISON, "was rewritten"});
	return drift;
}

static void
look_again(DdlWatch *watch, const TableSelection *selection, WatchedTable *entry)
{
	TableState now = read_state(watch, selection, entry->table);
	Drift step = no_drift;

	if (is_captured(&entry->latest) && is_captured(&now))
		step = drift_between(watch, entry, &entry->latest, &now);
	if (step.mend > entry->drift.mend)
	{
		entry->drift = step;
		entry->drift.what = MemoryContextStrdup(watch->transaction_context, step.what);
	}
	entry->latest = now;
}

/*
 * Returns the snapshot as of the commit, less the transaction itself, which the builder has already
 * counted as committed.
 */
static Snapshot
snapshot_without(ReorderBufferTXN *txn, Snapshot committed)
{
	Snapshot snapshot = historic_snapshot_copy(committed);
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

static List *
read_notes(const ReorderBufferTXN *txn)
{
	List *notes = NIL;

	for (uint32 i = 0; i < txn->ninvalidations; i++)
		if (txn->invalidations[i].id == DDL_NOTE_CACHE)
			notes = lappend_oid(notes, txn->invalidations[i].cc.hashValue);
	list_sort(notes, list_oid_cmp);
	return notes;
}

static void
watch_tables(DdlWatch *watch, List *tables)
{
	HASHCTL layout = {
		.keysize = sizeof(Oid), .entrysize = sizeof(WatchedTable), .hcxt = CurrentMemoryContext};
	const TableSelection *selection = capture_selection_at(watch->capture, watch->commit_lsn);
	ListCell *cell;

	watch->watched = hash_create("outbox_cdc altered tables", 16, &layout,
								 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);
		TableState state = read_state(watch, selection, table);
		WatchedTable *entry = hash_search(watch->watched, &table, HASH_ENTER, NULL);

		*entry = (WatchedTable){table, state, state, InvalidCommandId};
		entry->announced_shape = state.names_events ? state.shape : NULL;
		watch->in_order = lappend(watch->in_order, entry);
	}
}

bool
ddl_watch_begin(DdlWatch *watch, ReorderBufferTXN *txn, SnapBuild *builder)
{
	MemoryContext previous;
	Snapshot committed;
	List *tables;

	if (likely(txn->ninvalidations == 0))
		return false;
	MemoryContextReset(watch->transaction_context);
	previous = MemoryContextSwitchTo(watch->transaction_context);
	*watch = (DdlWatch){watch->capture, watch->sink, watch->transaction_context, txn->final_lsn,
						.notes = read_notes(txn)};

	committed = historic_snapshot_copy(compat_latest_historic_snapshot(builder));
	SetupHistoricSnapshot(snapshot_without(txn, committed), NULL);
	historic_cache_follow(txn->final_lsn);
	tables = ddl_reach(txn, committed, watch->capture);
	if (tables != NIL)
		watch_tables(watch, tables);
	SetupHistoricSnapshot(txn->base_snapshot, txn->tuplecid_hash);
	MemoryContextSwitchTo(previous);
	return tables != NIL;
}

/* ---- Changes ---- */

void
ddl_watch_note_unpublished(DdlWatch *watch, Oid table)
{
	WatchedTable *entry = find_watched(watch, table);

	if (entry != NULL)
		entry->has_unpublished_rows = true;
}

void
ddl_watch_note_rewrite(DdlWatch *watch, Oid table)
{
	WatchedTable *entry;
	HeapTuple tuple;

	if (table == watch->last_copy)
		return;
	watch->last_copy = table;
	tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	if (!HeapTupleIsValid(tuple))
		return;
	entry = find_watched(watch, ((Form_pg_class) GETSTRUCT(tuple))->relrewrite);
	if (entry != NULL)
		entry->has_rewritten_rows = true;
	ReleaseSysCache(tuple);
}

static SchemaChange *
take_change(DdlWatch *watch, WatchedTable *entry)
{
	const char *former = entry->announced_shape;
	const char *shape = entry->latest.shape;
	SchemaChange *change;

	if (shape == NULL || !entry->latest.names_events ||
		(former != NULL && strcmp(former, shape) == 0))
		return NULL;
	entry->announced_shape = MemoryContextStrdup(watch->transaction_context, shape);
	if (former == NULL)
		return NULL;
	change = palloc(sizeof(SchemaChange));
	*change = (SchemaChange){entry->table, watch->commit_lsn, former, shape};
	return change;
}

/* The command id of a historic snapshot advances only with the transaction's DDL. */
static WatchedTable *
look_after_ddl(DdlWatch *watch, Oid table)
{
	WatchedTable *entry = find_watched(watch, table);
	MemoryContext previous;
	MemoryContext context;
	CommandId command;

	if (entry == NULL || entry->looked_at == (command = GetCatalogSnapshot(InvalidOid)->curcid))
		return NULL;
	entry->looked_at = command;
	context =
		AllocSetContextCreate(watch->transaction_context, "outbox_cdc table", ALLOCSET_SMALL_SIZES);
	previous = MemoryContextSwitchTo(context);
	look_again(watch, capture_selection_at(watch->capture, watch->commit_lsn), entry);
	MemoryContextSwitchTo(previous);
	if (entry->interim != NULL)
		MemoryContextDelete(entry->interim);
	entry->interim = context;
	return entry;
}

SchemaChange *
ddl_watch_note_published(DdlWatch *watch, Oid table, Oid published_as)
{
	WatchedTable *entry;

	if (table != published_as)
		(void) look_after_ddl(watch, table);
	entry = look_after_ddl(watch, published_as);
	return entry ? take_change(watch, entry) : NULL;
}

/* ---- Tables that come and go ---- */

static int
compare_names(const void *a, const void *b)
{
	return strcmp(((const ListCell *) a)->ptr_value, ((const ListCell *) b)->ptr_value);
}

/* The sorted names of the watched tables that were captured by themselves before, or are now. */
static List *
captured_names(const DdlWatch *watch, bool before)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, watch->in_order)
	{
		const WatchedTable *entry = lfirst(cell);
		const TableState *state = before ? &entry->before : &entry->latest;

		if (is_captured(state) && (state->captured_as == entry->table || state->names_events))
			names = lappend(names, unconstify(char *, state->name));
	}
	if (names != NIL)
		qsort(names->elements, names->length, sizeof(ListCell), compare_names);
	return names;
}

static bool
names_have(const List *names, const char *name)
{
	ListCell wanted = {.ptr_value = unconstify(char *, name)};

	return names != NIL &&
		   bsearch(&wanted, names->elements, names->length, sizeof(ListCell), compare_names);
}

/* Whether the table has been added to the publication, which brings a snapshot of its own. */
static bool
was_added(const DdlWatch *watch, Oid table)
{
	const WatchedTable *entry = find_watched(watch, table);

	return entry != NULL && entry->latest.is_listed && !entry->before.is_listed &&
		   !is_captured(&entry->before);
}

/*
 * For a captured table. Finds rows that have not been sent, or that belong to another table. Only
 * hooks/successor_ddl.c knows of a name that was given up in an earlier transaction.
 */
static Drift
arrival(const DdlWatch *watch, const WatchedTable *entry, const List *former_names)
{
	const TableState *before = &entry->before;
	const TableState *now = &entry->latest;
	bool existed = before->name != NULL;
	bool is_renamed = existed && strcmp(before->name, now->name) != 0;
	bool is_attached =
		now->captured_as != entry->table && !list_member_oid(before->ancestors, now->captured_as);
	bool was_unlogged = has_note(watch, NOTE_UNLOGGED, entry->table, 0) &&
						now->file != before->file && (existed || entry->has_rewritten_rows);

	if ((!existed || is_renamed) && (now->captured_as == entry->table || now->names_events) &&
		names_have(former_names, now->name))
		return (Drift){MEND_COMPARISON, "has taken the place of another table"};
	if (was_added(watch, now->captured_as) && !is_captured(before))
		return no_drift;
	if ((existed && !before->is_logged) || was_unlogged)
		return (Drift){MEND_COMPARISON, "was made logged, and its changes were not published"};
	if (is_attached && (existed || entry->has_unpublished_rows) &&
		!(is_captured(before) && now->names_events))
		return (Drift){MEND_SNAPSHOT,
					   psprintf("has become a %s, and the rows that it had were not published",
								table_descendant_kind(entry->table)),
					   .rows_are_new = true};
	if (!is_captured(before) && existed && before->owner != now->owner)
		return table_form_unsent(
			now->form, "has come to the pipeline's owner, but its rows were not published");
	if (!is_captured(before) && (is_renamed || (!existed && entry->has_unpublished_rows)))
		return table_form_unsent(now->form,
								 "is captured under its new name, but its rows were not published");
	if (is_captured(before) && entry->has_unpublished_rows)
		return (Drift){MEND_COMPARISON, "had changes while it was not captured"};
	return no_drift;
}

/* Whether a partition or a child has been dropped, or taken from the table that it went with. */
static bool
is_removed(const WatchedTable *entry)
{
	return entry != NULL && is_captured(&entry->before) &&
		   entry->before.captured_as != entry->table &&
		   !list_member_oid(entry->latest.ancestors, entry->before.captured_as);
}

/* Says how DDL has ended a table's capture. NULL if it has not, or if the user has asked for it. */
static const char *
departure(const DdlWatch *watch, const WatchedTable *entry, const List *present_names)
{
	const TableState *before = &entry->before;
	const TableState *now = &entry->latest;
	const TableOptions *own = capture_find_table(watch->capture, entry->table);
	const WatchedTable *top = find_watched(watch, before->captured_as);

	if (!is_captured(before) || is_captured(now) || is_removed(entry) ||
		names_have(present_names, before->name) ||
		(own != NULL && !XLogRecPtrIsInvalid(own->removed_at) && before->is_listed) ||
		(top != NULL && top != entry && !is_captured(&top->latest)))
		return NULL;
	if (now->name == NULL)
		return "was dropped";
	if (!now->is_logged)
		return "was made unlogged";
	if (strcmp(before->name, now->name) != 0)
		return psprintf("has become %s", now->name);
	if (before->owner != now->owner && OidIsValid(watch->capture->owner))
		return "was given to another role";
	return equal(before->ancestors, now->ancestors) ? NULL : "was put under an excluded table";
}

static void
report_departure(const DdlWatch *watch, const WatchedTable *entry, const char *what)
{
	watch->sink->warn(
		watch->sink,
		&(Problem){REASON_TABLE_LEFT_CAPTURE, entry->table,
				   psprintf("table %s %s, and is no longer captured", entry->before.name, what),
				   psprintf("If that was meant, run SELECT cdc_acknowledge(%s, '%s').",
							quote_literal_cstr(watch->capture->name),
							reason_code(REASON_TABLE_LEFT_CAPTURE)),
				   .table_name = entry->before.name});
}

/*
 * Announces a removed partition or child, unless its parent has gone with it. Its keys stay in the
 * topic, unless the options say otherwise.
 */
static void
follow_removal(DdlWatch *watch, const TableSelection *selection, const WatchedTable *entry,
			   List **report, List **changes)
{
	Oid table = entry->before.captured_as;
	const WatchedTable *watched = find_watched(watch, table);
	TableState top;

	if (is_removed(find_watched(watch, linitial_oid(entry->before.ancestors))))
		return;
	top = watched ? watched->latest : read_state(watch, selection, table);
	if (top.form == NULL)
		return;
	if (top.shape != NULL)
	{
		SchemaChange *change = palloc(sizeof(SchemaChange));

		*change = (SchemaChange){table, watch->commit_lsn, top.shape, top.shape,
								 entry->before.plain_name};
		*changes = lappend(*changes, change);
	}
	if (top.names_events && watch->capture->options->publish_via_partition_root &&
		capture_table_options(watch->capture, table)->tombstones_on_partition_drop)
		*report = drift_report_add(*report, table, top.captured_as,
								   (Drift){MEND_COMPARISON, "has lost a partition or a child"});
}

List *
ddl_watch_end(DdlWatch *watch)
{
	const TableSelection *selection = capture_selection_at(watch->capture, watch->commit_lsn);
	List *changes = NIL;
	List *report = NIL;
	List *former_names;
	List *present_names;
	ListCell *cell;

	/* The stream stops at the next change, and goes on once the publication is back. */
	if (selection == NULL)
		return NIL;
	foreach (cell, watch->in_order)
	{
		SchemaChange *change;

		look_again(watch, selection, lfirst(cell));
		if ((change = take_change(watch, lfirst(cell))) != NULL)
			changes = lappend(changes, change);
	}

	former_names = captured_names(watch, true);
	present_names = captured_names(watch, false);
	foreach (cell, watch->in_order)
	{
		const WatchedTable *entry = lfirst(cell);
		const char *what = departure(watch, entry, present_names);

		if (what != NULL)
			report_departure(watch, entry, what);
		if (is_removed(entry))
			follow_removal(watch, selection, entry, &report, &changes);
		if (entry->latest.form != NULL)
		{
			Drift arrived = arrival(watch, entry, former_names);

			/* A table that joins another takes its form too, but no key of that topic changes. */
			if (arrived.mend == MEND_NONE ||
				entry->before.captured_as == entry->latest.captured_as ||
				entry->looked_at != InvalidCommandId)
				arrived = drift_worse(arrived, entry->drift);
			report = drift_report_add(report, entry->table, entry->latest.captured_as, arrived);
		}
	}

	report = drift_report_problems(report, selection);
	foreach (cell, report)
		watch->sink->warn(watch->sink, lfirst(cell));
	return changes;
}

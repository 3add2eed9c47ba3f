/*
 * capture.c
 *		Gathers a pipeline's options, its tables' options and its publication.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/capture.h"
#include "catalog/owner.h"
#include "common/oid_list.h"
#include "common/transaction.h"
#include "common/wal.h"
#include "options/name_list.h"

static bool
filters_hide(const FilterOptions *filters)
{
	return filters->included_columns != NULL || filters->excluded_columns != NULL ||
		   filters->masks != NIL || lists_exclude_tables(filters);
}

static bool
options_hide(const Capture *capture)
{
	ListCell *cell;

	foreach (cell, capture->table_options)
		if (filters_hide(&((const TableOptions *) lfirst(cell))->options->filters))
			return true;
	return filters_hide(&capture->options->filters);
}

/* The settings that decide what is hidden. The others are dropped unchecked. */
static List *
hiding_settings(Jsonb *object)
{
	List *settings = settings_from_jsonb(object);
	ListCell *cell;

	foreach (cell, settings)
		if (!option_affects_hiding(((const Setting *) lfirst(cell))->name))
			settings = foreach_delete_current(settings, cell);
	return settings;
}

/* The same, with those that decide what becomes of the rows that DDL removes. */
static List *
ddl_settings(Jsonb *object)
{
	List *settings = settings_from_jsonb(object);
	ListCell *cell;

	foreach (cell, settings)
	{
		const char *name = ((const Setting *) lfirst(cell))->name;

		if (!option_affects_hiding(name) && strcmp(name, PARTITION_DROP_OPTION) != 0 &&
			strcmp(name, "skipped.operations") != 0 && strcmp(name, SNAPSHOT_MODE_OPTION) != 0)
			settings = foreach_delete_current(settings, cell);
	}
	return settings;
}

static int
compare_tables(const ListCell *a, const ListCell *b)
{
	Oid first = ((const TableOptions *) lfirst(a))->table;
	Oid second = ((const TableOptions *) lfirst(b))->table;

	return (first > second) - (first < second);
}

static List *
with_ancestors(List *tables)
{
	List *all = list_copy(tables);
	ListCell *cell;

	foreach (cell, tables)
		all = list_concat(all, table_ancestors(lfirst_oid(cell)));
	return all;
}

/* Reads the options of these tables and their ancestors, or of all tables if the list is NIL. */
static Capture *
capture_with_settings(const Pipeline *pipeline, List *tables, List *(*settings_of)(Jsonb *) )
{
	Capture *capture = palloc0(sizeof(Capture));
	ListCell *cell;

	capture->name = pipeline->name;
	capture->owner = pipeline->owner;

	/* With only some of the options, it cannot be told which topics an owner was given. */
	capture->options = settings_of == settings_from_jsonb
						   ? pipeline_options(pipeline)
						   : options_for_pipeline(pipeline->name, settings_of(pipeline->settings));
	capture->pipeline_id = pipeline_uuid(pipeline);
	capture->epoch = pipeline->epoch;
	capture->publication_name = pipeline->publication_name;
	capture->publication_is_table_list = pipeline->owns_publication;
	capture->table_options = table_options_list(pipeline, with_ancestors(tables));
	list_sort(capture->table_options, compare_tables);
	foreach (cell, capture->table_options)
	{
		TableOptions *entry = lfirst(cell);

		entry->options = options_for_table(capture->options, settings_of(entry->settings));
		capture->tables_with_options = lappend_oid(capture->tables_with_options, entry->table);
		if (entry->is_outbox)
			capture->outboxes = lappend_oid(capture->outboxes, entry->table);
	}
	if (options_hide(capture) || hidden_has_any(pipeline))
		capture->hidden = hidden_for_pipeline(pipeline);
	return capture;
}

static Capture *
capture_with_tables(const Pipeline *pipeline, List *tables)
{
	Capture *capture = capture_with_settings(pipeline, tables, settings_from_jsonb);

	capture->skipped_events = skipped_event_list(pipeline);
	capture->emit_key = emit_key_read();
	return capture;
}

Capture *
capture_for_pipeline(const Pipeline *pipeline)
{
	return capture_with_tables(pipeline, NIL);
}

Capture *
capture_for_table(const Pipeline *pipeline, Oid table)
{
	return capture_with_tables(pipeline, list_make1_oid(table));
}

Capture *
capture_for_trees(const Pipeline *pipeline, List *tables)
{
	List *members = NIL;
	ListCell *cell;

	foreach (cell, tables)
		members = list_concat(members, table_with_descendants(lfirst_oid(cell), NoLock));
	return capture_with_tables(pipeline, members);
}

typedef struct Attempt
{
	const Pipeline *pipeline;
	Oid table;
	Capture *capture;
} Attempt;

static void
attempt_capture(void *argument)
{
	Attempt *attempt = argument;

	attempt->capture = capture_with_tables(
		attempt->pipeline, OidIsValid(attempt->table) ? list_make1_oid(attempt->table) : NIL);
}

Capture *
capture_if_valid(const Pipeline *pipeline, Oid table)
{
	Attempt attempt = {pipeline, table};
	ErrorData *error = subtransaction_catch(attempt_capture, &attempt);

	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	return attempt.capture;
}

static TableOptions *
present_entry(const Capture *capture, Oid table)
{
	return sorted_oids_have(capture->tables_with_options, table)
			   ? list_nth(capture->table_options,
						  sorted_oids_search(capture->tables_with_options, table))
			   : NULL;
}

void
capture_add_former_options(Capture *capture, const Pipeline *pipeline)
{
	List *entries = table_options_list_former(pipeline);
	ListCell *cell;

	capture->gift = OidIsValid(pipeline->owner) ? gift_find(pipeline) : NULL;
	foreach (cell, entries)
	{
		TableOptions *former = lfirst(cell);
		TableOptions *present = present_entry(capture, former->table);

		if (former->was_chosen)
			capture->formerly_chosen = lappend(capture->formerly_chosen, former);
		if (former->was_chosen || present == NULL)
			continue;
		former->options =
			options_for_table(capture->options, settings_from_jsonb(former->settings));
		if (present->former == NIL)
			capture->with_former_options = lappend_oid(capture->with_former_options, former->table);
		present->former = lappend(present->former, former);
	}
}

void
capture_add_filter_columns(Capture *capture)
{
	List *texts = NIL;
	ListCell *cell;

	if (capture->options->filters.rows != NULL)
		texts = list_make1(unconstify(char *, capture->options->filters.rows));
	foreach (cell, capture->tables_with_options)
	{
		const char *own = capture_own_row_filter(capture, lfirst_oid(cell));

		if (own != NULL)
			texts = lappend(texts, unconstify(char *, own));
	}
	if (texts != NIL)
		capture->filter_columns = filter_columns_read(texts);
}

/*
 * Whether decoding is beyond a committed transaction that changed the system catalogs. A historic
 * snapshot lists those that have committed.
 */
static bool
decoding_has_passed(TransactionId xid)
{
	Snapshot snapshot = GetCatalogSnapshot(RelationRelationId);

	for (uint32 i = 0; i < snapshot->xcnt; i++)
		if (snapshot->xip[i] == xid)
			return true;
	return TransactionIdPrecedes(xid, snapshot->xmin);
}

/* The same, or it is the one that is being decoded, which the snapshot has as a subtransaction. */
static bool
decoding_has_reached(TransactionId xid)
{
	Snapshot snapshot = GetCatalogSnapshot(RelationRelationId);

	for (int i = 0; i < snapshot->subxcnt; i++)
		if (snapshot->subxip[i] == xid)
			return true;
	return decoding_has_passed(xid);
}

/* The tables that have yet to pass from an include list to the publication, as of the WAL. */
static List *
tables_yet_to_be_named(const Capture *capture)
{
	List *tables = NIL;
	ListCell *cell;

	if (!HistoricSnapshotActive())
		return NIL;
	foreach (cell, capture->formerly_chosen)
		if (!decoding_has_passed(((const TableOptions *) lfirst(cell))->until_xid))
			tables = lappend_oid(tables, ((const TableOptions *) lfirst(cell))->table);
	list_sort(tables, list_oid_cmp);
	return tables;
}

/* The outboxes as of the WAL that is being decoded, sorted. */
static List *
outboxes_in_force(const Capture *capture)
{
	List *outboxes;
	ListCell *cell;

	if (capture->with_former_options == NIL)
		return capture->outboxes;
	outboxes = oids_except(capture->outboxes, capture->with_former_options);
	foreach (cell, capture->with_former_options)
		if (capture_is_outbox(capture, lfirst_oid(cell)))
			outboxes = lappend_oid(outboxes, lfirst_oid(cell));
	return sorted_oids(outboxes);
}

bool
capture_may_hide(const Pipeline *pipeline)
{
	Options *options = options_for_pipeline(pipeline->name, hiding_settings(pipeline->settings));

	return filters_hide(&options->filters) || table_options_may_filter_columns(pipeline) ||
		   hidden_has_any(pipeline);
}

char *
capture_hiding_settings(const Pipeline *pipeline)
{
	List *settings = hiding_settings(pipeline->settings);
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);

		if (setting->value != NULL)
			appendStringInfo(&text, "%s=%s\n", setting->name, setting->value);
	}
	return text.data;
}

Capture *
capture_for_hiding(const Pipeline *pipeline, List *tables)
{
	return capture_with_settings(pipeline, tables, hiding_settings);
}

Capture *
capture_for_ddl(const Pipeline *pipeline, List *tables)
{
	return capture_with_settings(pipeline, tables, ddl_settings);
}

Capture *
capture_for_settings(const char *source_name, List *settings)
{
	Capture *capture = palloc0(sizeof(Capture));

	capture->name = source_name;
	capture->options = options_for_pipeline(source_name, settings);
	capture->epoch = 1;
	capture->emit_key = emit_key_read();
	capture->publication_name = capture->options->publication_name;
	capture->publication_is_table_list =
		pipeline_owning_publication(capture->publication_name) != NULL;
	if (options_hide(capture))
		capture->hidden = hidden_for_session();
	return capture;
}

static TableSelection *
with_names(const Capture *capture, TableSelection *selection)
{
	const FilterOptions *names = &capture->options->filters;

	if (selection == NULL)
		return NULL;
	selection->is_own = capture->publication_is_table_list;
	selection->owner = capture->owner;
	if (capture->gift != NULL && TransactionIdIsValid(capture->gift->xid) &&
		HistoricSnapshotActive() && !decoding_has_passed(capture->gift->xid))
		selection->given_tables = capture->gift->tables;
	selection->includes_children = names->include_children;
	selection->outboxes = outboxes_in_force(capture);
	selection->listed_later = tables_yet_to_be_named(capture);
	if (capture->hidden != NULL)
		selection->hidden_tables = hidden_tables(capture->hidden);
	if (!lists_include_tables(names) && !lists_exclude_tables(names) && !names->ignore_builtin &&
		selection->hidden_tables == NIL)
		return selection;
	selection->names = names;
	return selection;
}

TableSelection *
capture_selection(const Capture *capture)
{
	return with_names(capture, publication_lookup(capture->publication_name));
}

TableSelection *
capture_require_selection(const Capture *capture)
{
	return with_names(capture, publication_get(capture->publication_name));
}

void
capture_keep_publication(Capture *capture)
{
	HeapTuple row;

	capture->repaired_lsn = wal_inserted_end();
	capture->repaired = publication_freeze(capture_require_selection(capture));
	row = SearchSysCache1(PUBLICATIONOID, ObjectIdGetDatum(capture->repaired->publication));
	if (!HeapTupleIsValid(row))
		return;
	capture->repaired_xid = HeapTupleHeaderGetXmin(row->t_data);
	ReleaseSysCache(row);
}

const TableSelection *
capture_selection_at(const Capture *capture, XLogRecPtr commit_lsn)
{
	const TableSelection *selection = capture_selection(capture);

	if (selection != NULL || capture->repaired == NULL)
		return selection;
	return commit_lsn < capture->repaired_lsn ||
				   (HistoricSnapshotActive() && !decoding_has_reached(capture->repaired_xid))
			   ? capture->repaired
			   : NULL;
}

List *
capture_tables(const Capture *capture)
{
	return publication_tables(capture_require_selection(capture));
}

const TableOptions *
capture_find_table(const Capture *capture, Oid table)
{
	const TableOptions *present = present_entry(capture, table);
	ListCell *cell;

	if (present != NULL && present->former != NIL && HistoricSnapshotActive())
		foreach (cell, present->former)
			if (!decoding_has_reached(((const TableOptions *) lfirst(cell))->until_xid))
				return lfirst(cell);
	return present;
}

const Options *
capture_table_options(const Capture *capture, Oid table)
{
	const TableOptions *entry = capture_find_table(capture, table);

	return entry ? entry->options : capture->options;
}

bool
capture_is_outbox(const Capture *capture, Oid table)
{
	const TableOptions *entry = capture_find_table(capture, table);

	return entry != NULL && entry->is_outbox;
}

/* A table that inherits the pipeline's value shares its pointer. */
const char *
capture_own_row_filter(const Capture *capture, Oid table)
{
	const char *text = capture_table_options(capture, table)->filters.rows;

	return text != capture->options->filters.rows ? text : NULL;
}

static List *
add_row_filter(List *filters, const Capture *capture, Oid table)
{
	const char *text = options_row_filter(capture_table_options(capture, table));
	TableFilter *filter;

	if (text == NULL)
		return filters;
	filter = palloc(sizeof(TableFilter));
	*filter = (TableFilter){table, text};
	return lappend(filters, filter);
}

/* A table that had a filter before it came to be below another still obeys that. */
List *
capture_row_filters(const Capture *capture, Oid table, Oid topmost)
{
	List *line = table == topmost || capture->table_options == NIL
					 ? NIL
					 : lcons_oid(table, table_ancestors_under(capture->options, table));
	List *filters = add_row_filter(NIL, capture, topmost);
	ListCell *cell;

	foreach (cell, line)
	{
		Oid member = lfirst_oid(cell);

		if (member == topmost)
			break;
		if (capture_own_row_filter(capture, member) != NULL &&
			XLogRecPtrIsInvalid(capture_find_table(capture, member)->removed_at))
			filters = add_row_filter(filters, capture, member);
	}
	return filters;
}

const char *
capture_row_filter_text(const Capture *capture, const TableSelection *selection, Oid table)
{
	Oid topmost = publication_topmost(selection, table);
	List *filters = capture_row_filters(capture, table, OidIsValid(topmost) ? topmost : table);
	const char *all = NULL;
	ListCell *cell;

	foreach (cell, filters)
	{
		const char *text = ((const TableFilter *) lfirst(cell))->text;

		/* Either may end in a comment. */
		all =
			all == NULL || strcmp(all, text) == 0 ? text : psprintf("(%s\n) AND (%s\n)", all, text);
	}
	return all;
}

int
capture_operations(const Capture *capture, const TableSelection *selection, Oid table)
{
	int offered = capture->publication_is_table_list ? OPERATIONS_ALL : selection->operations;

	/* skipped.operations does not apply: clean-up would delete events that were never sent. */
	if (capture_is_outbox(capture, table))
		return offered & OPERATION_INSERT;
	return offered & ~capture_table_options(capture, table)->skipped_operations;
}

List *
capture_published_tables(const Capture *capture, const TableSelection *selection)
{
	List *captured = publication_tables(selection);
	List *published = NIL;
	ListCell *cell;
	ListCell *leaf;

	foreach (cell, captured)
	{
		Oid topmost = lfirst_oid(cell);
		List *tables =
			capture->options->publish_via_partition_root || capture_is_outbox(capture, topmost)
				? list_make1_oid(topmost)
				: publication_leaves(selection, topmost);

		foreach (leaf, tables)
		{
			PublishedRelation *table = palloc(sizeof(PublishedRelation));

			*table = (PublishedRelation){lfirst_oid(leaf), topmost};
			published = lappend(published, table);
		}
	}
	return published;
}

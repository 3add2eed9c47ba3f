/*
 * refused_writes.c
 *		Finds a publication's row filters and column lists that do not suit the replica identity.
 *
 * PostgreSQL accepts such a publication, and then refuses the application's updates and deletes.
 *Its rules are that a WHERE may read only the identity's columns, and that a column list must have
 *all of them, which no list does under REPLICA IDENTITY FULL. They are applied here, because
 * PostgreSQL's own test waits for the locks of indexes and does not name the publication.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/sysattr.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "catalog/query.h"
#include "common/transaction.h"
#include "monitor/refused_writes.h"
#include "plugin/row_filter.h"
#include "plugin/table_key.h"

/* A table can have thousands of partitions. The next are listed when these have been mended. */
#define MOST_PROBLEMS 200

typedef struct Search
{
	const Pipeline *pipeline;
	List *found;
} Search;

static bool
rows_suit(const PublicationFilter *filter, Relation leaf)
{
	Bitmapset *columns = NULL;

	if (filter->rows != NULL)
		pull_varattnos(stringToNode(filter->rows), 1, &columns);
	for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
		if (!table_identity_has(
				leaf,
				get_attname(filter->table,
							(AttrNumber) (member + FirstLowInvalidHeapAttributeNumber), false)))
			return false;
	return true;
}

static bool
columns_suit(const PublicationFilter *filter, Relation leaf)
{
	List *identity = table_identity_columns(leaf);
	ListCell *cell;

	if (filter->columns == NIL)
		return true;
	foreach (cell, identity)
		if (!list_member_int(filter->columns, get_attnum(filter->table, lfirst(cell))))
			return false;
	return leaf->rd_rel->relreplident != REPLICA_IDENTITY_FULL;
}

/* The list's columns and the key's, as a value of column.include.list, which takes patterns. */
static char *
columns_as_list(const PublicationFilter *filter, List *key)
{
	List *numbers = list_copy(filter->columns);
	StringInfoData list;
	ListCell *cell;

	foreach (cell, key)
		if (get_attnum(filter->table, lfirst(cell)) != InvalidAttrNumber)
			numbers = list_append_unique_int(numbers, get_attnum(filter->table, lfirst(cell)));
	initStringInfo(&list);
	foreach (cell, numbers)
	{
		const char *name = get_attname(filter->table, (AttrNumber) lfirst_int(cell), false);

		if (list.len > 0)
			appendStringInfoChar(&list, ',');
		for (const char *c = name; *c != '\0'; c++)
			if (strchr("\\^$.|?*+()[]{}, ", *c) != NULL)
				appendStringInfo(&list, "\\u%04x", *c);
			else
				appendStringInfoChar(&list, *c);
	}
	return list.data;
}

/*
 * No replica identity suits every column list, so both the list and the WHERE become options. The
 * statements are given only where they cannot replace an option that hides something else.
 */
static const char *
advise_options(const Capture *capture, const PublicationFilter *filter, Relation leaf)
{
	const Options *own = capture_table_options(capture, filter->table);
	const FilterOptions *present = &own->filters;
	const char *publication = quote_identifier(capture->publication_name);
	const char *table = qualified_table_name(filter->table);
	StringInfoData options;

	if (present->rows != NULL || present->included_columns != NULL ||
		capture_is_outbox(capture, filter->table) ||
		publication_topmost(capture_require_selection(capture), filter->table) != filter->table)
		return "Hide the columns and rows with the options column.include.list "
			   "and " ROW_FILTER_OPTION
			   " instead, and then publish the table without a column list or "
			   "WHERE.";
	initStringInfo(&options);
	appendStringInfoString(&options, "{\"column.include.list\": ");
	escape_json(&options, columns_as_list(filter, table_record_key(leaf, leaf, own).columns));
	if (filter->rows != NULL)
	{
		appendStringInfoString(&options, ", \"" ROW_FILTER_OPTION "\": ");
		escape_json(&options, row_filter_publication_text(filter));
	}
	appendStringInfoChar(&options, '}');
	return psprintf("Let the pipeline hide them instead. Records then have their key, and the "
					"publication's other subscribers get the whole table. Run BEGIN; SELECT "
					"cdc_add_table(%s, %s, %s); ALTER PUBLICATION %s DROP TABLE ONLY %s; ALTER "
					"PUBLICATION %s ADD TABLE ONLY %s; COMMIT;",
					quote_literal_cstr(capture->name), quote_literal_cstr(table),
					quote_literal_cstr(options.data), publication, table, publication, table);
}

/* Returns NULL if PostgreSQL lets the leaf be written. */
static HealthProblem *
examine(const Capture *capture, const PublicationFilter *filter, Relation leaf)
{
	bool has_bad_rows = !rows_suit(filter, leaf);
	HealthProblem *problem;
	const char *name;

	if (!has_bad_rows && columns_suit(filter, leaf))
		return NULL;
	name = qualified_table_name(RelationGetRelid(leaf));
	problem = palloc(sizeof(HealthProblem));
	*problem = (HealthProblem){
		HEALTH_WARNING,
		reason_code(REASON_PUBLICATION_REFUSES_WRITES),
		psprintf("PostgreSQL refuses updates or deletes of table %s, because %s", name,
				 psprintf(has_bad_rows ? "the WHERE of publication \"%s\" reads a column outside "
										 "the replica identity"
									   : "the column list of publication \"%s\" does not cover "
										 "the replica identity",
						  capture->publication_name)),
		filter->columns != NIL ? advise_options(capture, filter, leaf)
							   : psprintf("Run ALTER TABLE %s REPLICA IDENTITY FULL;", name),
		RelationGetRelid(leaf),
		.table_name = name};
	return problem;
}

/* The tables whose writes PostgreSQL tests against the filter. It does not look at inheritance. */
static List *
leaves_bound_by(const TableSelection *publication, Oid table)
{
	if (publication->filters_via_root && publication_topmost(publication, table) != table)
		return NIL;
	if (get_rel_relkind(table) == RELKIND_RELATION)
		return list_make1_oid(table);
	return publication->filters_via_root ? table_leaves(table) : NIL;
}

List *
refused_writes_find(const Capture *capture)
{
	TableSelection *publication = publication_lookup(capture->publication_name);
	List *found = NIL;
	ListCell *entry;
	ListCell *cell;

	if (publication == NULL || !(publication->operations & OPERATIONS_NEEDING_IDENTITY))
		return NIL;
	(void) publication_freeze(publication);
	foreach (entry, publication->filters)
	{
		const PublicationFilter *filter = lfirst(entry);
		Relation table = table_open_without_waiting(filter->table);
		List *leaves = table ? leaves_bound_by(publication, filter->table) : NIL;

		foreach (cell, leaves)
		{
			Relation leaf = list_length(found) < MOST_PROBLEMS
								? table_open_without_waiting(lfirst_oid(cell))
								: NULL;
			HealthProblem *problem = leaf ? examine(capture, filter, leaf) : NULL;

			if (problem != NULL)
				found = lappend(found, problem);
			if (leaf != NULL)
				relation_close(leaf, AccessShareLock);
		}
		if (table != NULL)
			relation_close(table, AccessShareLock);
	}
	return found;
}

static void
search_pipeline(void *argument)
{
	Search *search = argument;

	search->found = refused_writes_find(capture_for_pipeline(search->pipeline));
}

/* The status is read often, so one query comes before any option is read. */
void
refused_writes_add_problems(ProblemList *problems, const Pipeline *pipeline)
{
	Search search = {pipeline};
	ErrorData *error;
	ListCell *cell;

	if (pipeline->goal == GOAL_DROPPED ||
		catalog_run("SELECT FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid"
					" WHERE pubname = $1 AND (pubupdate OR pubdelete)"
					"   AND (prqual IS NOT NULL OR prattrs IS NOT NULL) LIMIT 1",
					pipeline->publication_name) == NIL)
		return;
	error = subtransaction_catch(search_pipeline, &search);
	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	foreach (cell, search.found)
		health_add_problem(problems, *(HealthProblem *) lfirst(cell));
}

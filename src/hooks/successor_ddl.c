/*
 * successor_ddl.c
 *		Captures a table that takes the name of a captured table.
 *
 * Migrations replace a table by a swap of names, or by dropping and creating it, but a publication
 * knows tables by OID. So a captured table that loses its name leaves that name in
 * catalog/vacated_names.h. A table that gets the name, then or later, is its successor: it is given
 * the predecessor's options, and a place in the pipeline's own publication. Its masks follow from
 * those options and from hiding_ddl.c. It is stale until a repair has sent its rows and
 * deleted the predecessor's other keys.
 *
 * The predecessor leaves the publication if it lost the name in the same transaction, since it was
 * then only moved out of the way. Otherwise it stays captured, but gives up the option "topic".
 * The right to create a table is not enough to take its place.
 *
 * All of this is written in the statement's own transaction, which needs no privilege for it and
 * waits for no other table. The worker is restarted only if a table's own options change.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/dependency.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_rel.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/added_tables.h"
#include "catalog/horizon.h"
#include "catalog/problem.h"
#include "catalog/query.h"
#include "catalog/snapshot_queue.h"
#include "catalog/vacated_names.h"
#include "catalog/xact_callback.h"
#include "common/wal.h"
#include "hooks/ddl_targets.h"
#include "hooks/successor_ddl.h"
#include "plugin/row_filter.h"
#include "route/hiding.h"

/* A captured table that may lose its name in the statement. */
typedef struct Incumbent
{
	const Pipeline *pipeline;
	VacatedName name;
} Incumbent;

struct SuccessorDdl
{
	List *incumbents;
	List *candidates; /* the tables that may have a vacated name afterwards */
};

/* The relations that the statement at hand has created, in TopTransactionContext. */
static List *created = NIL;

void
successor_ddl_note_create(Oid relation)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);

	created = lappend_oid(created, relation);
	MemoryContextSwitchTo(previous);
}

void
successor_ddl_at_transaction_event(XactEvent event)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		created = NIL;
}

static bool
is_permanent_table(Oid table)
{
	char kind = get_rel_relkind(table);

	return (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) &&
		   get_rel_persistence(table) == RELPERSISTENCE_PERMANENT;
}

/* The OID of the table's row in pg_publication_rel, or InvalidOid. */
static Oid
membership_of(Oid publication, Oid table)
{
	return GetSysCacheOid2(PUBLICATIONRELMAP, Anum_pg_publication_rel_oid, ObjectIdGetDatum(table),
						   ObjectIdGetDatum(publication));
}

/* ---- Vacating a name ---- */

/* What would follow the table's name in ALTER PUBLICATION. NULL if the table is locked. */
static const char *
filter_as_sql(const PublicationFilter *filter)
{
	Relation table = table_open_without_waiting(filter->table);
	StringInfoData sql;
	ListCell *cell;

	if (table == NULL)
		return " /* with the former table's column list and row filter */";
	initStringInfo(&sql);
	foreach (cell, filter->columns)
		appendStringInfo(&sql, "%s%s", sql.len == 0 ? " (" : ", ",
						 quote_identifier(get_attname(filter->table, lfirst_int(cell), false)));
	if (filter->columns != NIL)
		appendStringInfoChar(&sql, ')');
	if (filter->rows != NULL)
		appendStringInfo(&sql, " WHERE (%s)", row_filter_publication_text(filter));
	relation_close(table, AccessShareLock);
	return sql.data;
}

/* Copies the table's own options into the name. */
static void
take_options(VacatedName *name, const TableOptions *entry)
{
	name->is_outbox = entry != NULL && entry->is_outbox;
	name->settings = entry != NULL ? entry->settings : jsonb_from_text("{}");
}

static List *
find_incumbents(const Pipeline *pipeline, List *tables)
{
	const Capture *capture = capture_for_ddl(pipeline, tables);
	const TableSelection *selection = capture_selection(capture);
	List *incumbents = NIL;
	ListCell *cell;

	if (selection == NULL || pipeline->goal == GOAL_FINISHED)
		return NIL;
	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);
		Coverage coverage = publication_coverage(selection, table, table_ancestors(table));
		const char *schema = get_namespace_name(get_rel_namespace(table));
		const char *name = get_rel_name(table);
		Incumbent *incumbent;

		if (coverage.topmost != table || schema == NULL || name == NULL ||
			!is_permanent_table(table))
			continue;
		incumbent = palloc(sizeof(Incumbent));
		*incumbent = (Incumbent){pipeline, {schema, name, table}};
		incumbent->name.owner = GetUserNameFromId(table_owner(table), false);
		take_options(&incumbent->name, capture_find_table(capture, table));
		incumbent->name.was_listed = OidIsValid(membership_of(selection->publication, table));
		if (coverage.filter != NULL)
			incumbent->name.filter = filter_as_sql(coverage.filter);
		incumbents = lappend(incumbents, incumbent);
	}
	return incumbents;
}

/* An unlogged table cannot be captured, so one that has a vacated name takes it only here. */
static List *
tables_made_logged(const Node *statement)
{
	ListCell *cell;

	if (IsA(statement, AlterTableStmt))
		foreach (cell, ((const AlterTableStmt *) statement)->cmds)
			if (lfirst_node(AlterTableCmd, cell)->subtype == AT_SetLogged)
				return ddl_table_named(((const AlterTableStmt *) statement)->relation);
	return NIL;
}

SuccessorDdl *
successor_ddl_before(const Node *statement)
{
	List *renamed = ddl_renamed_tables(statement);
	List *dropped = ddl_dropped_tables(statement);
	List *logged = tables_made_logged(statement);
	List *pipelines = renamed || dropped || logged ? ddl_updated_pipelines() : NIL;
	SuccessorDdl *ddl;
	List *tables;
	ListCell *cell;

	if (pipelines == NIL)
		return NULL;
	renamed = renamed ? ddl_lock_renamed(statement, renamed) : NIL;
	tables = dropped ? hiding_with_descendants(dropped) : renamed;
	ddl = palloc(sizeof(SuccessorDdl));
	*ddl = (SuccessorDdl){NIL, logged ? logged : renamed};
	if (tables != NIL)
		foreach (cell, pipelines)
			ddl->incumbents = list_concat(ddl->incumbents, find_incumbents(lfirst(cell), tables));
	return ddl;
}

/* Dropping a table that has been replaced is the end of a migration, and leaves no name behind. */
static void
vacate_if_lost(const Incumbent *incumbent)
{
	const Pipeline *pipeline = incumbent->pipeline;
	const VacatedName *name = &incumbent->name;
	bool is_dropped = get_rel_name(name->predecessor) == NULL;

	if (vacated_name_holder(name) == name->predecessor)
		return;
	if (!is_dropped || !vacated_names_have_successor(pipeline, name->predecessor))
		vacated_name_store(pipeline, name);
	if (is_dropped)
		vacated_names_fix_options(pipeline, name->predecessor, name->is_outbox, name->settings);
}

/* ---- Taking a name ---- */

/*
 * Adds a table to the pipeline's own publication, or drops it. ALTER PUBLICATION would fire the
 * application's event triggers, and wait for a stronger lock than the renaming of a schema has.
 */
static void
set_membership(Oid publication, Relation table, bool is_member)
{
	ObjectAddress membership;

	LockDatabaseObject(PublicationRelationId, publication, 0, AccessShareLock);
	if (!SearchSysCacheExists1(PUBLICATIONOID, ObjectIdGetDatum(publication)))
		return;
	ObjectAddressSet(membership, PublicationRelRelationId,
					 membership_of(publication, RelationGetRelid(table)));
	if (is_member)
		(void) publication_add_relation(publication, &(PublicationRelInfo){table}, true);
	else if (OidIsValid(membership.objectId))
		performDeletion(&membership, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
}

/* Reads the options and the publication anew, as the steps below change both. */
static Oid
captured_as(const Pipeline *pipeline, Oid table)
{
	const TableSelection *selection =
		capture_selection(capture_for_ddl(pipeline, list_make1_oid(table)));

	return selection ? publication_topmost(selection, table) : InvalidOid;
}

/*
 * Gives a table other options from this transaction on. Returns false if it has those already. Its
 * undelivered changes keep the former ones, or two tables could meet in one topic.
 */
static bool
replace_options(const Pipeline *pipeline, Oid table, bool is_outbox, Jsonb *settings)
{
	const TableOptions *entry = table_options_find(pipeline, table);
	VacatedName present;

	take_options(&present, entry);
	if (present.is_outbox == is_outbox && (entry == NULL || !entry->is_leftover) &&
		compareJsonbContainers(&present.settings->root, &settings->root) == 0)
		return false;
	table_options_store_former(pipeline, table, present.is_outbox, present.settings);
	table_options_store(pipeline, table, is_outbox, NULL, settings);
	xact_callback_add_change(PIPELINE_FOLLOWED_DDL, pipeline->id);
	return true;
}

static void
retire_predecessor(const Pipeline *pipeline, Oid publication, const VacatedName *name)
{
	Oid table = name->predecessor;
	const TableOptions *entry = table_options_find(pipeline, table);
	Relation relation = name->is_of_this_transaction && pipeline->owns_publication
							? table_open_without_waiting(table)
							: NULL;

	vacated_names_fix_options(pipeline, table, name->is_outbox, name->settings);
	if (relation != NULL)
	{
		set_membership(publication, relation, false);
		relation_close(relation, NoLock);
	}
	if (entry == NULL || entry->is_leftover)
		return;
	if (!OidIsValid(captured_as(pipeline, table)))
		table_options_store_removal(pipeline, table, wal_inserted_end());
	else if (replace_options(
				 pipeline, table, entry->is_outbox,
				 DatumGetJsonbP(DirectFunctionCall2(jsonb_delete, JsonbPGetDatum(entry->settings),
													CStringGetTextDatum("topic")))))
		CacheInvalidateRelcacheByRelid(table);
}

/* Returns whether it has become an outbox whose rows have yet to be sent. */
static bool
install_successor(const Pipeline *pipeline, Oid publication, const VacatedName *name,
				  Relation table)
{
	Oid relid = RelationGetRelid(table);
	const TableOptions *own = table_options_find(pipeline, relid);
	VacatedName former;
	bool has_new_options;

	take_options(&former, own);
	vacated_names_fix_options(pipeline, relid, former.is_outbox, former.settings);
	vacated_names_disown(pipeline, relid);
	has_new_options = replace_options(pipeline, relid, name->is_outbox, name->settings);

	/* Without the predecessor's column list and row filter, it would show what those have hidden.
	 */
	if (pipeline->owns_publication && name->was_listed && name->filter == NULL)
		set_membership(publication, table, true);
	return name->is_outbox && has_new_options && (!former.is_outbox || own->is_leftover);
}

static void
report_uncaptured(const Pipeline *pipeline, Oid table, const char *hint)
{
	const char *message =
		psprintf("table %s has taken the name of a captured table, but is not captured",
				 qualified_table_name(table));
	SharedProblem problem = {.table = table, .lsn = wal_inserted_end()};

	diagnostic_set(&problem.diagnostic, REASON_TABLE_LEFT_CAPTURE, message, hint);
	problem_store(pipeline, &problem);
	ereport(WARNING, errmsg("%s by pipeline \"%s\"", message, pipeline->name), errhint("%s", hint));
}

/* For a successor that is not captured. NULL if the lists of names no longer want the name. */
static const char *
remedy_for(const Pipeline *pipeline, const VacatedName *name, Oid table)
{
	TableSelection *selection =
		capture_require_selection(capture_for_ddl(pipeline, list_make1_oid(table)));
	const char *qualified = qualified_table_name(table);

	selection->hidden_tables = NIL;
	if (publication_topmost(selection, table) == table)
		return psprintf("It stays excluded. To capture it, a superuser runs SELECT cdc_unhide(%s, "
						"%s).",
						quote_literal_cstr(pipeline->name), quote_literal_cstr(qualified));
	selection->names = NULL;
	if (publication_topmost(selection, table) == table)
		return NULL;
	if (pipeline->owns_publication && name->filter != NULL)
		return psprintf("A column list or row filter is not passed on. Run ALTER PUBLICATION %s "
						"ADD TABLE %s%s, and then cdc_verify() with repair.",
						quote_identifier(pipeline->publication_name), qualified, name->filter);
	if (pipeline->owns_publication)
		return NULL;
	return psprintf("outbox_cdc does not alter a publication that it did not create. Run ALTER "
					"PUBLICATION %s ADD TABLE %s%s.",
					quote_identifier(pipeline->publication_name), qualified,
					name->filter ? name->filter : "");
}

/*
 * A successor takes the predecessor's topic, whose keys a repair then deletes. So it must be the
 * doing of a role that could have changed the predecessor's rows, or has just taken its name away.
 */
static bool
may_succeed(const VacatedName *name, Oid table)
{
	Oid owner;

	if (name->is_of_this_transaction || superuser())
		return true;
	owner = get_rel_name(name->predecessor) ? table_owner(name->predecessor)
											: get_role_oid(name->owner, true);
	return is_member_of_role(GetUserId(), owner) || is_member_of_role(table_owner(table), owner);
}

/* The name stays open. A table that is captured anyway keeps its own options. */
static void
refuse_succession(const Pipeline *pipeline, Oid table, bool is_captured)
{
	if (is_captured)
		problem_store_drift(
			pipeline, table,
			psprintf("table %s has the former name of another", qualified_table_name(table)),
			"The topic may have the rows of the other table.");
	else
		report_uncaptured(pipeline, table,
						  "The table that had the name was another role's. To let this one "
						  "take its place, a superuser renames it and renames it back.");
}

static void
succeed(const Pipeline *pipeline, VacatedName *name, Relation table)
{
	Oid relid = RelationGetRelid(table);
	Oid publication = publication_get(pipeline->publication_name)->publication;
	Oid before = captured_as(pipeline, relid);
	bool needs_snapshot;

	/* It goes with its parent, and so to another topic. */
	if (OidIsValid(before) && before != relid)
		return;
	if (!may_succeed(name, relid))
	{
		refuse_succession(pipeline, relid, OidIsValid(before));
		return;
	}
	if (name->follows_predecessor && get_rel_name(name->predecessor) != NULL)
	{
		const TableOptions *present = table_options_find(pipeline, name->predecessor);

		if (present != NULL)
			take_options(name, present);
		retire_predecessor(pipeline, publication, name);
	}
	needs_snapshot = install_successor(pipeline, publication, name, table);
	if (captured_as(pipeline, relid) != relid)
	{
		const char *remedy = remedy_for(pipeline, name, relid);

		if (remedy != NULL)
			report_uncaptured(pipeline, relid, remedy);
		else
			vacated_name_forget(pipeline, name);
		return;
	}

	added_tables_note_successor(pipeline, name);
	if (needs_snapshot)
	{
		table_options_restart_capture(pipeline, relid);
		snapshot_queue_table(pipeline, capture_for_ddl(pipeline, list_make1_oid(relid)), relid,
							 CAUSE_ADDED, NULL);
	}
}

static void
take_name(const Pipeline *pipeline, VacatedName *name)
{
	Oid relid = vacated_name_holder(name);
	Relation table;

	if (!is_permanent_table(relid) || publication_lookup(pipeline->publication_name) == NULL)
		return;

	/* A table that comes back to its own name is still captured as it was. */
	if (relid == name->predecessor && name->follows_predecessor &&
		captured_as(pipeline, relid) == relid)
	{
		vacated_name_forget(pipeline, name);
		problem_end_succeeded(pipeline, relid);
		return;
	}
	horizon_move(pipeline->name, relid, HORIZON_DDL);

	/* Only a renamed schema brings tables that the statement has not locked. */
	if ((table = table_open_without_waiting(relid)) == NULL)
	{
		report_uncaptured(pipeline, relid,
						  "Another transaction had locked it. Rename it and rename it back.");
		return;
	}
	if (table_can_be_captured(table))
		succeed(pipeline, name, table);
	relation_close(table, NoLock);
}

void
successor_ddl_after(const SuccessorDdl *before)
{
	List *incumbents = before ? before->incumbents : NIL;
	List *candidates = before ? before->candidates : NIL;
	List *pipelines;
	ListCell *cell;
	ListCell *name;

	if (before == NULL && created == NIL)
		return;
	CommandCounterIncrement();
	foreach (cell, created)
		if (is_permanent_table(lfirst_oid(cell)))
			candidates = lappend_oid(candidates, lfirst_oid(cell));
	list_free(created);
	created = NIL;

	/* A pipeline may have been dropped while the statement waited for its locks. */
	pipelines = candidates || incumbents ? ddl_updated_pipelines() : NIL;
	foreach (cell, incumbents)
		if (pipeline_with_id(pipelines, ((const Incumbent *) lfirst(cell))->pipeline->id) != NULL)
			vacate_if_lost(lfirst(cell));
	if (candidates == NIL)
		return;
	foreach (cell, pipelines)
	{
		List *names = vacated_names_in_use(lfirst(cell), candidates);

		foreach (name, names)
			take_name(lfirst(cell), lfirst(name));
	}
}

/*
 * table_checks.c
 *		The checks that a table or an outbox must pass to be captured.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_publication.h"
#include "utils/lsyscache.h"

#include "commands/table_checks.h"
#include "compat.h"
#include "outbox/cleanup/conditions.h"
#include "outbox/outbox.h"
#include "plugin/table_key.h"

static void
refuse_table(Relation table, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("cannot capture %s", qualified_table_name(RelationGetRelid(table))),
			errdetail("%s", detail), errhint("%s", hint));
}

static void
check_kind(Relation table)
{
	char kind = table->rd_rel->relkind;

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		refuse_table(table, "It is not a table whose rows this database stores.",
					 "Capture the tables that hold its data.");
	if (table->rd_rel->relpersistence != RELPERSISTENCE_PERMANENT)
		refuse_table(table, "Changes to unlogged and temporary tables are not in the WAL.",
					 "ALTER TABLE ... SET LOGGED makes an unlogged table permanent.");
	if (!table_can_be_captured(table))
		refuse_table(table, "It belongs to PostgreSQL or to outbox_cdc.",
					 "Capture only the application's tables.");
}

static void
warn_of_deferrable_key(Relation table)
{
	if (table_key_is_deferrable(table))
		ereport(WARNING,
				errmsg("the key of table %s is deferrable",
					   qualified_table_name(RelationGetRelid(table))),
				errdetail(DEFERRABLE_KEY_RISK), errhint("Make the constraint NOT DEFERRABLE."));
}

static void
check_identity(Relation table, int level)
{
	const char *name = qualified_table_name(RelationGetRelid(table));

	if (table->rd_rel->relkind == RELKIND_RELATION && !table_has_replica_identity(table))
		ereport(
			level, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("table %s has no replica identity", name),
			errdetail("Its updates and deletes would not say which row they affect."),
			errhint("Add a primary key that is not deferrable, or run ALTER TABLE %s REPLICA "
					"IDENTITY FULL. To capture only inserts, set skipped.operations to \"u,d\".",
					name));
}

/* The replica identity that counts is each partition's own. */
void
admission_check_table(Oid relid, int operations)
{
	List *members = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE
						? find_all_inheritors(relid, AccessShareLock, NULL)
						: list_make1_oid(relid);
	ListCell *cell;

	foreach (cell, members)
	{
		Relation table = relation_open(lfirst_oid(cell), AccessShareLock);

		check_kind(table);
		if (operations & OPERATIONS_NEEDING_IDENTITY)
			check_identity(table, ERROR);
		if ((operations & OPERATION_UPDATE) && lfirst_oid(cell) == relid)
			warn_of_deferrable_key(table);
		relation_close(table, NoLock);
	}
}

void
admission_check_outbox(const Capture *capture, const TableSelection *selection, Oid relid)
{
	const Options *options = capture_table_options(capture, relid);
	Relation table = relation_open(relid, AccessShareLock);
	ColumnFilter filter =
		column_filter_for(relid, publication_coverage(selection, relid, NIL).filter, options);

	outbox_check_columns(outbox_create(column_filter_descriptor(&filter, RelationGetDescr(table)),
									   psprintf("table %s", qualified_table_name(relid)), relid,
									   options));
	(void) retention_age_column(relid, options);
	relation_close(table, NoLock);
	if (!(capture_operations(capture, selection, relid) & OPERATION_INSERT))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("publication \"%s\" does not publish inserts", capture->publication_name),
				errhint("An outbox's events are its inserts. Add them to the publication's publish "
						"list."));
}

void
admission_check_identities(const Capture *capture)
{
	const TableSelection *selection = publication_lookup(capture->publication_name);
	List *tables =
		selection ? GetPublicationRelations(selection->publication, PUBLICATION_PART_ROOT) : NIL;
	ListCell *cell;

	foreach (cell, tables)
		admission_check_table(lfirst_oid(cell),
							  capture_operations(capture, selection, lfirst_oid(cell)));
}

/* Under a user's publication, PostgreSQL itself refuses such a table's updates and deletes. */
void
admission_warn_of_missing_identities(const Capture *capture)
{
	const TableSelection *selection = capture_require_selection(capture);
	List *tables = capture->publication_is_table_list ? publication_tables(selection) : NIL;
	ListCell *cell;
	ListCell *part;

	foreach (cell, tables)
	{
		int operations = capture_operations(capture, selection, lfirst_oid(cell));
		List *parts = operations & OPERATIONS_NEEDING_IDENTITY
						  ? publication_parts(selection, lfirst_oid(cell))
						  : NIL;

		foreach (part, parts)
		{
			Relation table = try_relation_open(lfirst_oid(part), AccessShareLock);

			if (table == NULL)
				continue;
			check_identity(table, WARNING);
			relation_close(table, AccessShareLock);
		}
	}
}

void
admission_check_outboxes(const Capture *capture)
{
	const TableSelection *selection = publication_lookup(capture->publication_name);
	ListCell *cell;

	foreach (cell, capture->table_options)
	{
		const TableOptions *entry = lfirst(cell);

		if (selection != NULL && entry->is_outbox && XLogRecPtrIsInvalid(entry->removed_at) &&
			get_rel_name(entry->table) != NULL)
			admission_check_outbox(capture, selection, entry->table);
	}
}

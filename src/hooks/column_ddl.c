/*
 * column_ddl.c
 *		Tells decoding what ALTER TABLE does to the values of columns.
 *
 * In the WAL, TYPE bigint looks just like TYPE bigint USING v * 2. Only the statement says which
 * columns a rewrite gives new values, so that is passed on in notes: see catalog/ddl_note.h. A
 * column counts as recomputed unless it is certain that each of its values stays the same.
 *
 * Nor does the catalog show that a new column has the name of a dropped one, so the names that
 * captured tables drop are stored.
 *
 * All this happens when the statement has locked the tables.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/ddl_note.h"
#include "catalog/dropped_columns.h"
#include "catalog/capture.h"
#include "catalog/horizon.h"
#include "compat.h"
#include "encode/schema.h"
#include "hooks/column_ddl.h"
#include "hooks/ddl_targets.h"

static bool
is_captured(Oid table)
{
	char kind = get_rel_relkind(table);
	bool is_table = (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) &&
					get_rel_persistence(table) == RELPERSISTENCE_PERMANENT;
	List *pipelines = is_table ? ddl_updated_pipelines() : NIL;
	ListCell *cell;

	foreach (cell, pipelines)
	{
		const TableSelection *selection =
			capture_selection(capture_for_ddl(lfirst(cell), list_make1_oid(table)));

		if (selection != NULL && OidIsValid(publication_topmost(selection, table)))
			return true;
	}
	return false;
}

/* An inherited column is left to its parent, whose repair covers all partitions and children. */
void
column_ddl_note_drop(Oid table, AttrNumber number)
{
	HeapTuple tuple = SearchSysCacheCopyAttNum(table, number);
	Form_pg_attribute column = tuple ? (Form_pg_attribute) GETSTRUCT(tuple) : NULL;

	if (column == NULL || column->attinhcount > 0 || !is_captured(table))
		return;
	dropped_column_store(table, NameStr(column->attname));
	horizon_move(NULL, table, HORIZON_DDL);
}

/* Reads a column as it was before a command of this transaction. False if it did not exist. */
static bool
read_column_before(Oid table, AttrNumber number, CommandId command, Form_pg_attribute column)
{
	Relation catalog = table_open(AttributeRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	ScanKeyInit(&keys[1], Anum_pg_attribute_attnum, BTEqualStrategyNumber, F_INT2EQ,
				Int16GetDatum(number));
	PushCopiedSnapshot(GetCatalogSnapshot(AttributeRelationId));
	GetActiveSnapshot()->curcid = command;
	scan = systable_beginscan(catalog, AttributeRelidNumIndexId, true, GetActiveSnapshot(),
							  lengthof(keys), keys);
	if ((tuple = systable_getnext(scan)) != NULL)
		memcpy(column, GETSTRUCT(tuple), ATTRIBUTE_FIXED_PART_SIZE);
	systable_endscan(scan);
	PopActiveSnapshot();
	table_close(catalog, AccessShareLock);
	return tuple != NULL;
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static bool
is_string(Oid type)
{
	return type == TEXTOID || type == VARCHAROID;
}

/* Whether the cast either keeps a value or fails. A shorter string would lose trailing blanks. */
static bool
cast_keeps_values(Oid from, int32 from_typmod, Oid to, int32 to_typmod)
{
	from = getBaseTypeAndTypmod(from, &from_typmod);
	to = getBaseTypeAndTypmod(to, &to_typmod);
	if (from == to && (to_typmod < 0 || to_typmod == from_typmod))
		return true;
	if (type_is_array(from) && type_is_array(to))
		return cast_keeps_values(get_element_type(from), from_typmod, get_element_type(to),
								 to_typmod);
	if (is_string(from) && is_string(to))
		return to_typmod < 0 || (from_typmod >= 0 && to_typmod >= from_typmod);
	if (from == NUMERICOID && to == NUMERICOID)
		return from_typmod >= 0 && NUMERIC_SCALE(from_typmod) == NUMERIC_SCALE(to_typmod);
	return is_integer(from) && is_integer(to);
}

/* Migration tools spell out the cast that PostgreSQL would apply anyway. */
static bool
is_plain_cast(const AlterTableCmd *command)
{
	const ColumnDef *definition = castNode(ColumnDef, command->def);
	const Node *using = definition->raw_default;
	List *name;

	if (using == NULL)
		return true;
	if (IsA(using, TypeCast) && equal(((const TypeCast *) using)->typeName, definition->typeName))
		using = ((const TypeCast *) using)->arg;
	if (!IsA(using, ColumnRef))
		return false;
	name = ((const ColumnRef *) using)->fields;
	return list_length(name) == 1 && IsA(linitial(name), String) &&
		   strcmp(strVal(linitial(name)), command->name) == 0;
}

static bool
keeps_values(const AlterTableCmd *command, Form_pg_attribute column, CommandId first_command)
{
	FormData_pg_attribute before;

	return is_plain_cast(command) &&
		   read_column_before(column->attrelid, column->attnum, first_command, &before) &&
		   cast_keeps_values(before.atttypid, before.atttypmod, column->atttypid,
							 column->atttypmod);
}

/* A later part of the statement may have taken the default away, so both are looked at. */
static bool
starts_as_null(const ColumnDef *definition, Form_pg_attribute column)
{
	ListCell *cell;

	foreach (cell, definition->constraints)
	{
		ConstrType kind = lfirst_node(Constraint, cell)->contype;

		if (kind == CONSTR_DEFAULT || kind == CONSTR_IDENTITY || kind == CONSTR_GENERATED)
			return false;
	}
	return !column->atthasdef && !column->attnotnull && get_typdefault(column->atttypid) == NULL;
}

/* Whether one precedes this column. That spares most tables a query. */
static bool
has_dropped_column(Oid table, AttrNumber last)
{
	for (AttrNumber number = 1; number < last; number++)
		if (SearchSysCacheCopyAttNum(table, number) == NULL)
			return true;
	return false;
}

static void
describe_column(const AlterTableCmd *command, Oid table, CommandId first_command)
{
	const ColumnDef *added =
		command->subtype == AT_AddColumn ? castNode(ColumnDef, command->def) : NULL;
	HeapTuple tuple = SearchSysCacheCopyAttName(table, added ? added->colname : command->name);
	Form_pg_attribute column;
	bool is_kept = false;

	if (!HeapTupleIsValid(tuple))
		return;
	column = (Form_pg_attribute) GETSTRUCT(tuple);
	if (added != NULL)
	{
		FormData_pg_attribute before;

		/* IF NOT EXISTS has found the column, or a child has had it already. */
		if (read_column_before(table, column->attnum, first_command, &before))
			return;
		is_kept = starts_as_null(added, column);
		if (column->attinhcount == 0 && has_dropped_column(table, column->attnum) &&
			ddl_updated_pipelines() != NIL && dropped_column_take(table, added->colname))
			ddl_note_write(NOTE_NAME_REUSED, table, column->attnum);
	}
	else if (command->subtype == AT_AlterColumnType)
		is_kept = keeps_values(command, column, first_command);
	if (!is_kept)
		ddl_note_write(NOTE_RECOMPUTED, table, column->attnum);
}

static bool
changes_column(AlterTableType action)
{
	return action == AT_AddColumn || action == AT_AlterColumnType ||
		   compat_action_sets_expression(action);
}

static bool
changes_persistence(AlterTableType action)
{
	return action == AT_SetLogged || action == AT_SetUnLogged;
}

static bool
may_rewrite(const AlterTableStmt *alter)
{
	ListCell *cell;

	foreach (cell, alter->cmds)
	{
		AlterTableType action = lfirst_node(AlterTableCmd, cell)->subtype;

		if (changes_column(action) || changes_persistence(action) || action == AT_SetAccessMethod)
			return true;
	}
	return false;
}

/* The first of the tables is the one that the statement names, and the rest its descendants. */
static void
describe_command(const AlterTableCmd *command, List *tables, CommandId first_command)
{
	ListCell *cell;

	if (changes_persistence(command->subtype))
		ddl_note_write(NOTE_UNLOGGED, linitial_oid(tables), 0);
	else if (changes_column(command->subtype))
		foreach (cell, tables)
			describe_column(command, lfirst_oid(cell), first_command);
}

void
column_ddl_after(const Node *statement, CommandId first_command)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) statement;
	List *tables;
	ListCell *cell;
	Oid table;

	if (!IsA(statement, AlterTableStmt) || alter->objtype != OBJECT_TABLE || IsBinaryUpgrade ||
		!XLogLogicalInfoActive() || !may_rewrite(alter))
		return;
	CommandCounterIncrement();
	table = RangeVarGetRelid(alter->relation, NoLock, true);
	if (!OidIsValid(table) || get_rel_persistence(table) == RELPERSISTENCE_TEMP)
		return;

	tables = table_with_descendants(table, NoLock);
	foreach (cell, alter->cmds)
		describe_command(lfirst(cell), tables, first_command);
	foreach (cell, tables)
		ddl_note_write(NOTE_DESCRIBED, lfirst_oid(cell), 0);
	CommandCounterIncrement();
}

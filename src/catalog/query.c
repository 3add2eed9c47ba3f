/*
 * query.c
 *		Runs SQL against the extension's own tables.
 *
 * No role is granted those tables, so statements run as the bootstrap superuser, under a fixed
 * search_path; callers check privileges first. Each sees the latest committed state whatever the
 * isolation level, as the background workers do. Never call this while decoding: present-day
 * reads would fill the caches that decoding trusts to be historic.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/pg_lsn.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/query.h"
#include "common/guc.h"

bool
catalog_is_installed(void)
{
	Oid extension = get_extension_oid(EXTENSION_NAME, true);

	if (!OidIsValid(extension))
		return false;

	/* DROP EXTENSION locks this before any table, so the two cannot deadlock over the tables. */
	LockDatabaseObject(ExtensionRelationId, extension, 0, AccessShareLock);
	return get_extension_oid(EXTENSION_NAME, true) == extension;
}

static bool
has_library_version(Oid extension)
{
	Relation table = table_open(ExtensionRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool is_null = true;
	Datum version = (Datum) 0;
	bool matches;

	ScanKeyInit(&key, Anum_pg_extension_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(extension));
	scan = systable_beginscan(table, ExtensionOidIndexId, true, NULL, 1, &key);
	if ((tuple = systable_getnext(scan)) != NULL)
		version =
			heap_getattr(tuple, Anum_pg_extension_extversion, RelationGetDescr(table), &is_null);
	matches = !is_null && strcmp(TextDatumGetCString(version), OUTBOX_CDC_VERSION) == 0;
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return matches;
}

bool
catalog_is_current(void)
{
	Oid extension = catalog_is_installed() ? get_extension_oid(EXTENSION_NAME, false) : InvalidOid;

	/* PostgreSQL stores the new version before it runs the script. */
	return OidIsValid(extension) && !(creating_extension && CurrentExtensionObject == extension) &&
		   has_library_version(extension);
}

void
catalog_require_current(void)
{
	if (!catalog_is_current())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(UPDATE_REQUIRED_MESSAGE), errhint(UPDATE_REQUIRED_HINT), errhidestmt(true));
}

typedef struct Statement
{
	const char *sql;
	int parameter_count;
	const Oid *types;
	const NullableDatum *parameters;
	void *(*copy_row)(HeapTuple tuple, TupleDesc columns);
} Statement;

static void *
copy_as_text(HeapTuple tuple, TupleDesc columns)
{
	char **row = palloc(columns->natts * sizeof(char *));

	for (int i = 0; i < columns->natts; i++)
		row[i] = SPI_getvalue(tuple, columns, i + 1);
	return row;
}

static void *
copy_as_datums(HeapTuple tuple, TupleDesc columns)
{
	NullableDatum *row = palloc0(columns->natts * sizeof(NullableDatum));

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Datum value = SPI_getbinval(tuple, columns, i + 1, &row[i].isnull);

		if (!row[i].isnull)
			row[i].value = column->attlen == -1
							   ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value))
							   : datumCopy(value, column->attbyval, column->attlen);
	}
	return row;
}

static List *
copy_rows(const Statement *statement, MemoryContext destination)
{
	MemoryContext spi_context = MemoryContextSwitchTo(destination);
	List *rows = NIL;

	for (uint64 i = 0; SPI_tuptable != NULL && i < SPI_processed; i++)
		rows = lappend(rows, statement->copy_row(SPI_tuptable->vals[i], SPI_tuptable->tupdesc));
	MemoryContextSwitchTo(spi_context);
	return rows;
}

static void
execute(const Statement *statement)
{
	int count = statement->parameter_count;
	Datum *values = palloc(count * sizeof(Datum));
	char *nulls = palloc(count);
	SPIPlanPtr plan;
	int status;

	for (int i = 0; i < count; i++)
	{
		values[i] = statement->parameters[i].value;
		nulls[i] = statement->parameters[i].isnull ? 'n' : ' ';
	}
	plan = SPI_prepare(statement->sql, count, unconstify(Oid *, statement->types));
	if (plan == NULL)
		elog(ERROR, "SPI_prepare failed: %s", SPI_result_code_string(SPI_result));
	status = SPI_execute_snapshot(plan, values, nulls, GetLatestSnapshot(), InvalidSnapshot, false,
								  true, 0);
	if (status < 0)
		elog(ERROR, "SPI_execute_snapshot failed: %s", SPI_result_code_string(status));
}

Oid
catalog_table_oid(const char *name)
{
	Oid table = get_relname_relid(name, get_namespace_oid(CATALOG_SCHEMA, false));

	if (!OidIsValid(table))
		elog(ERROR, "table %s.%s does not exist", CATALOG_SCHEMA, name);
	return table;
}

static Oid
owner_of(Oid table)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", table);
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

static List *
run(Oid table, const Statement *statement)
{
	MemoryContext caller_context = CurrentMemoryContext;
	Oid caller;
	int security_context;
	int guc_level;
	List *rows;

	Assert(!HistoricSnapshotActive());
	if (!catalog_is_installed())
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("extension \"%s\" does not exist", EXTENSION_NAME));

	/* If the statement fails, aborting the transaction undoes all of this. */
	GetUserIdAndSecContext(&caller, &security_context);
	if (OidIsValid(table))
		SetUserIdAndSecContext(owner_of(table), security_context | SECURITY_LOCAL_USERID_CHANGE |
													SECURITY_RESTRICTED_OPERATION);
	else
		SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID,
							   security_context | SECURITY_LOCAL_USERID_CHANGE);
	guc_level = NewGUCNestLevel();
	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);

	/* Makes a policy an error, rather than a silent filter. */
	(void) set_config_option("row_security", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
							 true, 0, false);

	/* Any role can have plans sent to it, and a plan shows its parameters, such as a salt. */
	if (Debug_print_plan)
		(void) set_config_option("debug_print_plan", "off", PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);

	/* Our bookkeeping is small, and is how a full disk gets mended. Users' tables must wait. */
	if (!OidIsValid(table))
		server_settings_suspend_disk_guard();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (SPI_connect() != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect failed");

	execute(statement);
	rows = copy_rows(statement, caller_context);

	SPI_finish();
	PopActiveSnapshot();
	AtEOXact_GUC(false, guc_level);
	SetUserIdAndSecContext(caller, security_context);
	return rows;
}

List *
catalog_execute(Oid table, const char *const *sql_and_parameters, int parameter_count)
{
	Oid *types = palloc(parameter_count * sizeof(Oid));
	NullableDatum *parameters = palloc(parameter_count * sizeof(NullableDatum));
	List *rows;

	for (int i = 0; i < parameter_count; i++)
	{
		const char *text = sql_and_parameters[i + 1];

		types[i] = TEXTOID;
		parameters[i] = (NullableDatum){text ? CStringGetTextDatum(text) : (Datum) 0, text == NULL};
	}
	rows = run(table, &(Statement){sql_and_parameters[0], parameter_count, types, parameters,
								   copy_as_text});
	for (int i = 0; i < parameter_count; i++)
		if (!parameters[i].isnull)
			pfree(DatumGetPointer(parameters[i].value));
	pfree(parameters);
	pfree(types);
	return rows;
}

List *
catalog_run_typed(const char *sql, int parameter_count, const Oid *types,
				  const NullableDatum *parameters)
{
	return run(InvalidOid, &(Statement){sql, parameter_count, types, parameters, copy_as_datums});
}

char *
lsn_to_text(XLogRecPtr lsn)
{
	return XLogRecPtrIsInvalid(lsn) ? NULL : psprintf("%X/%X", LSN_FORMAT_ARGS(lsn));
}

XLogRecPtr
lsn_from_text(const char *text)
{
	return text ? DatumGetLSN(DirectFunctionCall1(pg_lsn_in, CStringGetDatum(text)))
				: InvalidXLogRecPtr;
}

char *
xid_to_text(FullTransactionId xid)
{
	return psprintf(UINT64_FORMAT, U64FromFullTransactionId(xid));
}

bool
bool_from_text(const char *text)
{
	return text != NULL && text[0] == 't';
}

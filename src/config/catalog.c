/*
 * catalog.c
 *		Runs SQL against the extension's own tables.
 *
 * No role is granted those tables, so statements run as the bootstrap superuser, under a fixed
 * search_path; callers check privileges first. Each sees the latest committed state whatever the
 * isolation level, as the background workers do. Never call this while decoding: present-day
 * reads would fill the caches that decoding trusts to be historic.
 */
#include "postgres.h"

#include "access/htup_details.h"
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
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/pg_lsn.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "config/catalog.h"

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

static List *
copy_rows(MemoryContext destination)
{
	MemoryContext spi_context = MemoryContextSwitchTo(destination);
	List *rows = NIL;

	for (uint64 i = 0; SPI_tuptable != NULL && i < SPI_processed; i++)
	{
		TupleDesc columns = SPI_tuptable->tupdesc;
		char **row = palloc(columns->natts * sizeof(char *));

		for (int column = 0; column < columns->natts; column++)
			row[column] = SPI_getvalue(SPI_tuptable->vals[i], columns, column + 1);
		rows = lappend(rows, row);
	}
	MemoryContextSwitchTo(spi_context);
	return rows;
}

static void
execute(const char *sql, const char *const *parameters, int count)
{
	Oid *types = palloc(count * sizeof(Oid));
	Datum *values = palloc(count * sizeof(Datum));
	char *nulls = palloc(count);
	SPIPlanPtr plan;
	int status;

	for (int i = 0; i < count; i++)
	{
		types[i] = TEXTOID;
		values[i] = parameters[i] ? CStringGetTextDatum(parameters[i]) : (Datum) 0;
		nulls[i] = parameters[i] ? ' ' : 'n';
	}
	plan = SPI_prepare(sql, count, types);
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

List *
catalog_execute(Oid table, const char *const *sql_and_parameters, int parameter_count)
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
	PushActiveSnapshot(GetTransactionSnapshot());
	if (SPI_connect() != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect failed");

	execute(sql_and_parameters[0], sql_and_parameters + 1, parameter_count);
	rows = copy_rows(caller_context);

	SPI_finish();
	PopActiveSnapshot();
	AtEOXact_GUC(false, guc_level);
	SetUserIdAndSecContext(caller, security_context);
	return rows;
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

/*
 * dry_run.c
 *		The setting outbox_cdc.dry_run, under which pipelines have no worker and no slot.
 *
 * All processes of a database must agree on it, but PostgreSQL applies ALTER DATABASE ... SET only
 * to new sessions, and a session that has a database's value cannot see the server's. So the
 * database's value is read from the catalog, and the server's from shared memory, where the
 * postmaster puts it before it passes a reload on. Values of a session or a role are refused.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_db_role_setting.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "shmem/dry_run.h"
#include "shmem/shared.h"

bool dry_run_in_this_process = false;

static shmem_startup_hook_type next_startup_hook = NULL;

/* PGC_S_TEST is the check of any ALTER ... SET. hooks/dry_run_ddl.c refuses that of a role. */
static bool
check_source(bool *value, void **extra, GucSource source)
{
	if (source <= PGC_S_ARGV || source == PGC_S_DATABASE || source == PGC_S_TEST)
		return true;
	GUC_check_errcode(ERRCODE_CANT_CHANGE_RUNTIME_PARAM);
	GUC_check_errmsg(DRY_RUN_SETTING " cannot be set for a session or a role");
	GUC_check_errhint(DRY_RUN_SCOPE_HINT);
	return false;
}

static void
share_server_value(bool value, void *extra)
{
	if (!IsUnderPostmaster && shared != NULL)
		shared->server_is_dry = value;
}

static void
share_first_value(void)
{
	next_startup_hook();
	share_server_value(dry_run_in_this_process, NULL);
}

static const char *
show_value(void)
{
	return dry_run_is_on() ? "on" : "off";
}

void
dry_run_install(void)
{
	DefineCustomBoolVariable(
		DRY_RUN_SETTING, "Keeps pipelines from contacting Kafka and from retaining WAL.",
		"It is for development, CI and staging copies. Set it for the server or for a database.",
		&dry_run_in_this_process, false, PGC_SUSET, 0, check_source, share_server_value,
		show_value);
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = share_first_value;
}

/* The array has texts of the form name=value. Leaves the result alone if none is ours. */
static void
find_value(ArrayType *settings, bool *result)
{
	const char prefix[] = DRY_RUN_SETTING "=";
	ArrayIterator iterator = array_create_iterator(settings, 0, NULL);
	Datum element;
	bool is_null;

	while (array_iterate(iterator, &element, &is_null))
	{
		const char *item = is_null ? "" : TextDatumGetCString(element);
		bool value;

		if (pg_strncasecmp(item, prefix, strlen(prefix)) == 0 &&
			parse_bool(item + strlen(prefix), &value))
			*result = value;
	}
	array_free_iterator(iterator);
}

bool
dry_run_is_on(void)
{
	ScanKeyData keys[2];
	Relation catalog;
	SysScanDesc scan;
	HeapTuple tuple;
	bool is_on;

	if (shared == NULL || !IsTransactionState() || !OidIsValid(MyDatabaseId) ||
		HistoricSnapshotActive())
		return dry_run_in_this_process;

	is_on = shared->server_is_dry;
	ScanKeyInit(&keys[0], Anum_pg_db_role_setting_setdatabase, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(MyDatabaseId));
	ScanKeyInit(&keys[1], Anum_pg_db_role_setting_setrole, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(InvalidOid));
	catalog = table_open(DbRoleSettingRelationId, AccessShareLock);
	scan = systable_beginscan(catalog, DbRoleSettingDatidRolidIndexId, true, NULL, lengthof(keys),
							  keys);
	if ((tuple = systable_getnext(scan)) != NULL)
	{
		bool is_null;
		Datum settings = heap_getattr(tuple, Anum_pg_db_role_setting_setconfig,
									  RelationGetDescr(catalog), &is_null);

		if (!is_null)
			find_value(DatumGetArrayTypeP(settings), &is_on);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return is_on;
}

void
dry_run_prevent(const char *action)
{
	if (dry_run_is_on())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot %s while " DRY_RUN_SETTING " is on", action),
				errhint("A dry run never contacts Kafka. cdc_preview() shows what a table's rows "
						"would become."));
}

/*
 * query.c
 *		Runs SQL against the extension's own tables, and reads the rows that come back.
 *
 * No role is granted those tables, so statements run as the bootstrap superuser, under a fixed
 * search_path. Callers must check privileges first. Each statement sees the latest committed state
 * whatever the isolation level, as the background workers do.
 *
 * No statement may run while decoding. Reads of the present catalog would fill the caches that
 * decoding trusts to be historic.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/plancache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/query.h"
#include "compat.h"
#include "common/guc.h"

struct CatalogRow
{
	TupleDesc columns; /* shared by the rows of one result */
	NullableDatum values[FLEXIBLE_ARRAY_MEMBER];
};

bool
catalog_is_installed(void)
{
	Oid extension = get_extension_oid(EXTENSION_NAME, true);

	if (!OidIsValid(extension))
		return false;

	/*
	 * DROP EXTENSION takes this lock before that of any table, so we cannot deadlock with it over
	 * the tables. It may have committed while we waited, hence the second look-up.
	 */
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

	/* PostgreSQL stores the new version before it runs the script, so the version is not enough. */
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

/* Values are detoasted here, while the statement's snapshot still protects their TOAST rows. */
static CatalogRow *
copy_row(HeapTuple tuple, TupleDesc columns)
{
	CatalogRow *row = palloc0(sizeof(CatalogRow) + columns->natts * sizeof(NullableDatum));

	row->columns = columns;
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Datum value = heap_getattr(tuple, i + 1, columns, &row->values[i].isnull);

		if (!row->values[i].isnull)
			row->values[i].value = column->attlen == -1
									   ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value))
									   : datumCopy(value, column->attbyval, column->attlen);
		else if (column->attlen == sizeof(int64))
			row->values[i].value = Int64GetDatum(0); /* may be passed by reference */
	}
	return row;
}

/* Copies the last statement's result out of SPI's memory. */
static List *
copy_rows(MemoryContext destination)
{
	MemoryContext spi_context;
	TupleDesc columns;
	List *rows = NIL;

	if (SPI_tuptable == NULL || SPI_processed == 0)
		return NIL;
	spi_context = MemoryContextSwitchTo(destination);
	columns = CreateTupleDescCopy(SPI_tuptable->tupdesc);
	for (uint64 i = 0; i < SPI_processed; i++)
		rows = lappend(rows, copy_row(SPI_tuptable->vals[i], columns));
	MemoryContextSwitchTo(spi_context);
	return rows;
}

/*
 * Runs DDL as a part of another command, so that it fires no event trigger. Returns false for any
 * other statement.
 *
 * The trigger would run as a superuser at another role's bidding, and under our search_path. It
 * would take that role's temporary tables for its own, and so run that role's code.
 */
static bool
execute_if_ddl(const char *sql, SPIPlanPtr plan)
{
	const CachedPlanSource *source = linitial(SPI_plan_get_plan_sources(plan));
	const Query *query = linitial_node(Query, source->query_list);
	PlannedStmt *planned;

	if (query->commandType != CMD_UTILITY)
		return false;
	planned = makeNode(PlannedStmt);
	planned->commandType = CMD_UTILITY;
	planned->utilityStmt = query->utilityStmt;
	CommandCounterIncrement();
	ProcessUtility(planned, sql, true, PROCESS_UTILITY_SUBCOMMAND, NULL, NULL, None_Receiver, NULL);
	CommandCounterIncrement();
	return true;
}

static void
execute(const char *sql, int count, const Oid *types, const NullableDatum *parameters,
		bool is_for_superuser)
{
	Datum *values = palloc(count * sizeof(Datum));
	char *nulls = palloc(count);
	SPIPlanPtr plan;
	int status;

	for (int i = 0; i < count; i++)
	{
		values[i] = parameters[i].value;
		nulls[i] = parameters[i].isnull ? 'n' : ' ';
	}
	plan = SPI_prepare(sql, count, unconstify(Oid *, types));
	if (plan == NULL)
		elog(ERROR, "SPI_prepare failed: %s", SPI_result_code_string(SPI_result));
	if (!is_for_superuser && execute_if_ddl(sql, plan))
		return;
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

Oid
table_owner(Oid table)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", table);
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

char *
role_name(Oid role)
{
	return DatumGetCString(DirectFunctionCall1(regroleout, ObjectIdGetDatum(role)));
}

/* Runs a statement as the owner of the table or, if that is invalid, as the bootstrap superuser. */
static List *
run(Oid table, const char *sql, int count, const Oid *types, const NullableDatum *parameters)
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
		SetUserIdAndSecContext(table_owner(table), security_context | SECURITY_LOCAL_USERID_CHANGE |
													   SECURITY_RESTRICTED_OPERATION);
	else
		SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID,
							   security_context | SECURITY_LOCAL_USERID_CHANGE);
	guc_level = NewGUCNestLevel();
	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);

	/* With this, a policy that would filter rows raises an error instead. */
	(void) set_config_option("row_security", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
							 true, 0, false);

	/* Any role can have plans sent to it, and a plan shows its parameters, such as a salt. */
	if (Debug_print_plan)
		(void) set_config_option("debug_print_plan", "off", PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);

	/*
	 * Our own writes are small, and a full disk may be mended through them, so the disk guard lets
	 * them pass. Writes to a user's table must wait like any other.
	 */
	if (!OidIsValid(table))
		guc_suspend_disk_guard();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (SPI_connect() != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect failed");

	execute(sql, count, types, parameters, superuser_arg(caller));
	rows = copy_rows(caller_context);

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
	rows = run(table, sql_and_parameters[0], parameter_count, types, parameters);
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
	return run(InvalidOid, sql, parameter_count, types, parameters);
}

char *
lsn_to_text(XLogRecPtr lsn)
{
	return XLogRecPtrIsInvalid(lsn) ? NULL : psprintf("%X/%X", LSN_FORMAT_ARGS(lsn));
}

char *
xid_to_text(FullTransactionId xid)
{
	return psprintf(UINT64_FORMAT, U64FromFullTransactionId(xid));
}

char *
int_to_text(int64 number)
{
	return psprintf(INT64_FORMAT, number);
}

char *
oids_to_text(List *oids)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach (cell, oids)
		appendStringInfo(&text, "%s%u", text.len > 0 ? "," : "", lfirst_oid(cell));
	return psprintf("{%s}", text.data);
}

char *
jsonb_to_text(Jsonb *value)
{
	return JsonbToCString(NULL, &value->root, (int) VARSIZE(value));
}

Jsonb *
jsonb_from_text(const char *text)
{
	/* jsonb_in() leaves kilobytes of garbage, which would add up over many calls. */
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc JSON", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	Datum parsed = DirectFunctionCall1(jsonb_in, CStringGetDatum(text));
	Jsonb *copy;

	MemoryContextSwitchTo(previous);
	copy = DatumGetJsonbPCopy(parsed);
	MemoryContextDelete(scratch);
	return copy;
}

static int
column_index(const CatalogRow *row, const char *name)
{
	int number = SPI_fnumber(row->columns, name);

	if (number <= 0)
		elog(ERROR, "the result of a catalog query has no column \"%s\"", name);
	return number - 1;
}

static Oid
column_type(const CatalogRow *row, const char *name)
{
	return TupleDescAttr(row->columns, column_index(row, name))->atttypid;
}

NullableDatum
row_get_datum(const CatalogRow *row, const char *name)
{
	return row->values[column_index(row, name)];
}

Datum
row_get_as(const CatalogRow *row, const char *name, Oid type)
{
	NullableDatum column = row_get_datum(row, name);
	Oid actual = column_type(row, name);

	if (actual != type && !((actual == REGCLASSOID || actual == REGROLEOID) && type == OIDOID))
		elog(ERROR, "column \"%s\" of a catalog query is not of type %s", name,
			 format_type_be(type));
	return column.value;
}

int64
row_get_int(const CatalogRow *row, const char *name)
{
	Oid type = column_type(row, name);

	if (type == INT2OID)
		return DatumGetInt16(row_get_as(row, name, INT2OID));
	if (type == INT4OID)
		return DatumGetInt32(row_get_as(row, name, INT4OID));
	return DatumGetInt64(row_get_as(row, name, INT8OID));
}

char *
row_get_text(const CatalogRow *row, const char *name)
{
	NullableDatum column = row_get_datum(row, name);
	Oid output;
	bool is_varlena;

	if (column.isnull)
		return NULL;
	getTypeOutputInfo(column_type(row, name), &output, &is_varlena);
	return OidOutputFunctionCall(output, column.value);
}

int
row_get_choice(const CatalogRow *row, const char *name, const char *const *choices, int last)
{
	const char *text = row_get_text(row, name);
	int i = 0;

	while (i < last && strcmp(text, choices[i]) != 0)
		i++;
	return i;
}

List *
rows_get_texts(List *rows, const char *name)
{
	List *texts = NIL;

	for (int i = 0; i < list_length(rows); i++)
		texts = lappend(texts, row_get_text(list_nth(rows, i), name));
	return texts;
}

List *
rows_get_oids(List *rows, const char *name)
{
	List *oids = NIL;

	for (int i = 0; i < list_length(rows); i++)
		oids = lappend_oid(oids, row_get_oid(list_nth(rows, i), name));
	return oids;
}

Bytes
bytea_contents(const bytea *value)
{
	return value ? (Bytes){VARDATA_ANY(value), (int) VARSIZE_ANY_EXHDR(value)} : BYTES_NULL;
}

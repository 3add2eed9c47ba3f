/*
 * query.h
 *		Runs SQL against the extension's own tables, and reads the rows that come back.
 *
 * All SQL that names one of our tables is in this folder, and "scripts/lint includes" refuses it
 * anywhere else. These modules own the tables:
 *
 *		pipeline.c			pipeline; it also reads progress, into struct Pipeline
 *		progress.c			progress, skipped_event, takeover
 *		table_options.c		table_options, former_options
 *		dropped_columns.c	dropped_column
 *		vacated_names.c		vacated_name
 *		history.c			history, with outages.c
 *		problem.c			problem
 *		verification.c		verification
 *		topic_marks.c		topic_mark
 *		hidden.c			hidden
 *		horizon.c			horizon
 *		expired_*.c			expired_partition
 *		snapshot_*.c		snapshot, snapshot_cursor, staged_cursors
 *		dead_letter_*.c		dead_letter
 *		receipt.c			receipt, uncaptured_rows
 *		spool_store.c		spool, spool_segment
 *		spool_changes.c		newly_hidden, spool_omission
 *		emit.c				emit_key
 *		owner.c				reservation, gift
 *
 * To add a column:
 *
 * 1. Put it last in its CREATE TABLE in sql/outbox_cdc--0.2.sql. In sql/outbox_cdc--0.1--0.2.sql,
 *    add it with ALTER TABLE, or in the CREATE TABLE if the table is new in 0.2. A released script
 *    never changes. t/140_extension_upgrade.pl checks that both ways give the same catalog.
 * 2. Let it be null or give it a default. Existing rows lack it, and so do dumps of older versions,
 *    which must still restore.
 * 3. In the table's module, add a field to the struct, read it by name with a row_get_*() function,
 *    and write it in a function of that module.
 * 4. Between a restart on the new library and ALTER EXTENSION UPDATE, the column does not exist,
 *    but cdc_status(), cdc_emit() and the DDL hooks still run. Code that they reach may use the
 *    column only if Pipeline.awaits_update is false; see pipeline_from_row().
 * 5. pg_dump copies all columns of the tables that the script passes to pg_extension_config_dump(),
 *    and restore.c finds the columns by itself, so neither needs a change. Use regclass for a table
 *    that is to be found again by name, and regrole likewise, or name if it is only to be shown.
 *    Other OIDs, xids and LSNs mean nothing after a restore.
 */
#ifndef OUTBOX_CDC_CATALOG_QUERY_H
#define OUTBOX_CDC_CATALOG_QUERY_H

#include "access/transam.h"
#include "access/xlogdefs.h"
#include "catalog/pg_type_d.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "common/record.h"

#define EXTENSION_NAME "outbox_cdc"
#define CATALOG_SCHEMA "outbox_cdc"

#define UPDATE_REQUIRED_MESSAGE                                                                    \
	"extension \"outbox_cdc\" has not been updated to version " OUTBOX_CDC_VERSION
#define UPDATE_REQUIRED_HINT "Run ALTER EXTENSION outbox_cdc UPDATE in this database."

/*
 * Whether this database has the extension. Without it, a schema of our name may belong to anyone
 * and must not be queried. A true answer takes a lock, so it holds until the transaction ends.
 */
extern bool catalog_is_installed(void);

/*
 * Whether the extension is installed in the version that this library was built for. That is false
 * between a restart on new files and ALTER EXTENSION UPDATE, and while one of our own scripts runs.
 */
extern bool catalog_is_current(void);
extern void catalog_require_current(void);

/* The OID of one of the extension's tables, given its name without the schema. */
extern Oid catalog_table_oid(const char *name);

/* The role that owns any table, which must exist. */
extern Oid table_owner(Oid table);

/* A role's name, quoted as SQL needs; or its OID if it does not exist. */
extern char *role_name(Oid role);

/*
 * catalog_run(sql, ...) runs one statement as the bootstrap superuser. The further arguments are
 * the parameters $1, $2, ..., each of type text, with NULL for a null. It returns a list of
 * CatalogRow, allocated in CurrentMemoryContext.
 */
#define catalog_run(...) catalog_run_as_owner(InvalidOid, __VA_ARGS__)

/* The same, with only the rights of the owner of a user's table, which the caller has locked. */
#define catalog_run_as_owner(table, ...)                                                           \
	catalog_execute((table), (const char *const[]){__VA_ARGS__},                                   \
					lengthof(((const char *const[]){__VA_ARGS__})) - 1)
extern List *catalog_execute(Oid table, const char *const *sql_and_parameters, int parameter_count);

/* As catalog_run(), with parameters of the given types. It is for bytes and long arrays. */
extern List *catalog_run_typed(const char *sql, int parameter_count, const Oid *types,
							   const NullableDatum *parameters);

/* These turn values into parameters for catalog_run(). An invalid LSN becomes a null. */
extern char *int_to_text(int64 number);
extern char *lsn_to_text(XLogRecPtr lsn);
extern char *xid_to_text(FullTransactionId xid);
extern char *oids_to_text(List *oids); /* for oid[] */
extern char *jsonb_to_text(Jsonb *value);
#define bool_to_text(value) ((value) ? "true" : "false")

/* Parses JSON text, and leaves nothing but the result in CurrentMemoryContext. */
extern Jsonb *jsonb_from_text(const char *text);

/* The bytes in a varlena that is not compressed or TOASTed, with no copy. Null for NULL. */
extern Bytes bytea_contents(const bytea *value);

typedef struct CatalogRow CatalogRow;

/*
 * These read a column of a row by its name. A name that the statement did not return is an error,
 * and so is a column of another type. A null reads as false, zero or NULL.
 */
extern int64 row_get_int(const CatalogRow *row, const char *name); /* smallint, integer, bigint */
extern Datum row_get_as(const CatalogRow *row, const char *name, Oid type);
#define row_get_bool(row, name) DatumGetBool(row_get_as(row, name, BOOLOID))
#define row_get_oid(row, name) DatumGetObjectId(row_get_as(row, name, OIDOID)) /* or reg... */
#define row_get_lsn(row, name) DatumGetUInt64(row_get_as(row, name, LSNOID))
#define row_get_xid(row, name) DatumGetTransactionId(row_get_as(row, name, XIDOID))
#define row_get_xid8(row, name) DatumGetUInt64(row_get_as(row, name, XID8OID))
#define row_get_timestamp(row, name) DatumGetInt64(row_get_as(row, name, TIMESTAMPTZOID))
#define row_get_jsonb(row, name) ((Jsonb *) DatumGetPointer(row_get_as(row, name, JSONBOID)))
#define row_get_bytea(row, name) ((bytea *) DatumGetPointer(row_get_as(row, name, BYTEAOID)))

/* These two take a column of any type. The first returns what its output function prints. */
extern char *row_get_text(const CatalogRow *row, const char *name);
extern NullableDatum row_get_datum(const CatalogRow *row, const char *name);

/* The index of a column's text among names 0 to "last". A constraint must allow no other text. */
extern int row_get_choice(const CatalogRow *row, const char *name, const char *const *choices,
						  int last);

/* These gather one column of all the rows into a list. */
extern List *rows_get_texts(List *rows, const char *name);
extern List *rows_get_oids(List *rows, const char *name);

/* SQL for an array of the OIDs of a table and its ancestors, given SQL for the table. */
#define SQL_TABLE_WITH_ANCESTORS(table)                                                            \
	"ARRAY(WITH RECURSIVE line (member) AS (SELECT " table "::oid UNION"                           \
	"  SELECT inhparent FROM pg_inherits JOIN line ON inhrelid = member) TABLE line)"

#endif

/*
 * query.h
 *		Runs SQL against the extension's own tables.
 */
#ifndef OUTBOX_CDC_CATALOG_QUERY_H
#define OUTBOX_CDC_CATALOG_QUERY_H

#include "access/transam.h"
#include "access/xlogdefs.h"
#include "nodes/pg_list.h"

#define EXTENSION_NAME "outbox_cdc"
#define CATALOG_SCHEMA "outbox_cdc"

/*
 * Until this is true, the schema may belong to anyone and must not be queried. Once it is, it
 * stays so until the transaction ends.
 */
extern bool catalog_is_installed(void);

/*
 * Whether it is installed in the version that this library was built for. It is not between a
 * restart on new files and ALTER EXTENSION UPDATE, nor while one of our own scripts runs.
 */
extern bool catalog_is_current(void);
extern void catalog_require_current(void);

#define UPDATE_REQUIRED_MESSAGE                                                                    \
	"extension \"outbox_cdc\" has not been updated to version " OUTBOX_CDC_VERSION
#define UPDATE_REQUIRED_HINT "Run ALTER EXTENSION outbox_cdc UPDATE in this database."

/*
 * Runs one statement, with text parameters $1, $2, ... (NULL for a null). Returns its rows,
 * each an array of strings (NULL for a null), in CurrentMemoryContext.
 */
#define catalog_run(...) catalog_run_as_owner(InvalidOid, __VA_ARGS__)

/* The same, with only the rights of the owner of a table that the caller has locked. */
#define catalog_run_as_owner(table, ...)                                                           \
	catalog_execute((table), (const char *const[]){__VA_ARGS__},                                   \
					lengthof(((const char *const[]){__VA_ARGS__})) - 1)
extern List *catalog_execute(Oid table, const char *const *sql_and_parameters, int parameter_count);

/*
 * For bytes, which text would double. Parameters have these types, and rows are arrays like them.
 */
extern List *catalog_run_typed(const char *sql, int parameter_count, const Oid *types,
							   const NullableDatum *parameters);

/* Of one of the extension's tables. */
extern Oid catalog_table_oid(const char *name);

/* Between values and the text of parameters and rows. An invalid LSN is a null. */
extern char *lsn_to_text(XLogRecPtr lsn);
extern XLogRecPtr lsn_from_text(const char *text);
extern char *xid_to_text(FullTransactionId xid);
extern bool bool_from_text(const char *text);

#endif

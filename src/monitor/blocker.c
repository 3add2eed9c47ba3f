/*
 * blocker.c
 *		Names the open transaction that holds a slot back.
 *
 * A logical slot keeps the WAL of every transaction that has written and was open at its confirmed
 * position, in any database, and a new slot waits for them all. The oldest is the one to name.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/backend_status.h"
#include "utils/builtins.h"

#include "catalog/query.h"
#include "monitor/blocker.h"

/* A younger transaction is named only once it pins a whole WAL segment. */
#define OLD_AFTER "5 s"

/* $1 is how many microseconds ago it must have been open already. */
#define OLDEST_WRITER                                                                              \
	"SELECT pid, clock_timestamp() - since > '" OLD_AFTER "',"                                     \
	"       format('%s in database %I, open for %s', what, database,"                              \
	"              date_trunc('second', clock_timestamp() - since)), remedy"                       \
	"  FROM (SELECT pid, backend_xid AS xid, xact_start AS since, datname AS database,"            \
	"               format('transaction %s of process %s', backend_xid, pid) AS what,"             \
	"               format('End it, or run SELECT pg_terminate_backend(%s).', pid) AS remedy"      \
	"          FROM pg_stat_activity WHERE backend_xid IS NOT NULL"                                \
	"        UNION ALL"                                                                            \
	"        SELECT NULL, transaction, prepared, database, format('prepared transaction %L', "     \
	"gid),"                                                                                        \
	"               format('In that database, run COMMIT PREPARED %1$L or ROLLBACK PREPARED "      \
	"%1$L.',"                                                                                      \
	"                      gid)"                                                                   \
	"          FROM pg_prepared_xacts) writer"                                                     \
	" WHERE since <= clock_timestamp() - $1::float8 * interval '1 microsecond'"                    \
	" ORDER BY age(xid) DESC LIMIT 1"

Blocker *
blocker_of(const SlotState *slot, const Retention *retention)
{
	bool pins_segment = retention->retained_bytes - retention->lag_bytes >= wal_segment_size;
	Blocker *blocker;
	List *rows;
	char **row;

	if (!OidIsValid(slot->database) || slot->invalidated || RecoveryInProgress())
		return NULL;

	/* Otherwise a transaction sees the sessions as they were when it first looked. */
	pgstat_clear_backend_activity_snapshot();
	rows = catalog_run(OLDEST_WRITER, psprintf(INT64_FORMAT, Max(retention->lag_time, 0)));
	if (rows == NIL)
		return NULL;

	row = linitial(rows);
	blocker = palloc(sizeof(Blocker));
	*blocker =
		(Blocker){row[0] ? pg_strtoint32(row[0]) : 0, bool_from_text(row[1]), row[2], row[3]};
	return slot->being_created || blocker->is_old || pins_segment ? blocker : NULL;
}

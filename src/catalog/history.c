/*
 * history.c
 *		Reads and writes outbox_cdc.history, which cdc_history() shows.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/history.h"
#include "catalog/query.h"

void
history_add(const Pipeline *pipeline, HistoryKind kind, XLogRecPtr from, XLogRecPtr to,
			const char *detail)
{
	static const struct
	{
		const char *name;
		bool follows_change; /* it is the doing of whoever last changed or resumed the pipeline */
	} kinds[] = {
		[HISTORY_GAP] = {"gap", true},
		[HISTORY_SKIP] = {"skip", true},
		[HISTORY_RESOLUTION] = {"resolution", true},
		[HISTORY_GUARD] = {"guard", false},
		[HISTORY_FAILURE] = {"failure", false},
		[HISTORY_TAKEOVER] = {"takeover", true},
		[HISTORY_PROBLEM] = {"problem", false},
		[HISTORY_REPAIR] = {"repair", false},
		[HISTORY_ACKNOWLEDGEMENT] = {"acknowledgement", false},
		[HISTORY_UNHIDE] = {"unhide", true},
		[HISTORY_EXPIRY] = {"expiry", false},
		[HISTORY_SUCCESSION] = {"succession", false},
		[HISTORY_CHANGE] = {"change", true},
		[HISTORY_DRY_RUN] = {"dry_run", false},
		[HISTORY_MOVE] = {"move", true},
	};
	const char *role = kinds[kind].follows_change ? pipeline->changed_by
												  : GetUserNameFromId(GetOuterUserId(), false);

	/* Positions from two different clusters make no range. */
	if (!XLogRecPtrIsInvalid(to) && from > to)
		from = InvalidXLogRecPtr;
	catalog_run("INSERT INTO outbox_cdc.history (pipeline, kind, role, from_lsn, to_lsn, detail)"
				" VALUES ($1::uuid, $2, $3, $4::pg_lsn, $5::pg_lsn, $6)",
				pipeline->id, kinds[kind].name, role, lsn_to_text(from), lsn_to_text(to), detail);
}

#define OPEN_GAP "pipeline = $1::uuid AND kind = 'gap' AND to_lsn IS NULL"

bool
history_has_open_gap(const Pipeline *pipeline)
{
	return catalog_run("SELECT FROM outbox_cdc.history WHERE " OPEN_GAP, pipeline->id) != NIL;
}

bool
history_close_gap(const Pipeline *pipeline, XLogRecPtr from, XLogRecPtr to, const char *detail)
{
	return catalog_run("UPDATE outbox_cdc.history"
					   "   SET from_lsn = $2::pg_lsn, to_lsn = $3::pg_lsn, detail = $4"
					   " WHERE " OPEN_GAP " RETURNING 1",
					   pipeline->id, lsn_to_text(from <= to ? from : InvalidXLogRecPtr),
					   lsn_to_text(to), detail) != NIL;
}

List *
history_list(const Pipeline *pipeline)
{
	return catalog_run("SELECT * FROM outbox_cdc.history WHERE pipeline = $1::uuid ORDER BY id",
					   pipeline->id);
}

bool
history_has_current_move(const Pipeline *pipeline)
{
	List *rows = catalog_run("SELECT kind = 'move' AS is_move FROM outbox_cdc.history"
							 " WHERE pipeline = $1::uuid AND (kind = 'move'"
							 "    OR kind = 'change' AND detail LIKE '%set option kafka.%')"
							 " ORDER BY id DESC LIMIT 1",
							 pipeline->id);

	return rows != NIL && row_get_bool(linitial(rows), "is_move");
}

TimestampTz
history_last_failure_at(const Pipeline *pipeline)
{
	List *rows = catalog_run("SELECT at FROM outbox_cdc.history WHERE pipeline = $1::uuid"
							 "   AND kind = 'failure' ORDER BY id DESC LIMIT 1",
							 pipeline->id);

	return rows ? row_get_timestamp(linitial(rows), "at") : 0;
}

bool
history_has_failure(const Pipeline *pipeline, Reason reason, XLogRecPtr to)
{
	return catalog_run("SELECT FROM outbox_cdc.history WHERE pipeline = $1::uuid"
					   "   AND kind = 'failure' AND starts_with(detail, $2 || ':')"
					   "   AND to_lsn = $3::pg_lsn LIMIT 1",
					   pipeline->id, reason_code(reason), lsn_to_text(to)) != NIL;
}

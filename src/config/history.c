/*
 * history.c
 *		Writes the history that cdc_history() shows.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "config/catalog.h"
#include "config/history.h"

void
history_add(const Pipeline *pipeline, HistoryKind kind, XLogRecPtr from, XLogRecPtr to,
			const char *detail)
{
	static const char *const kind_names[] = {
		[HISTORY_GAP] = "gap",
		[HISTORY_SKIP] = "skip",
		[HISTORY_RESOLUTION] = "resolution",
		[HISTORY_GUARD] = "guard",
		[HISTORY_FAILURE] = "failure",
		[HISTORY_TAKEOVER] = "takeover",
	};

	/* A worker acts for whoever last changed or resumed the pipeline; the rest is nobody's act. */
	const char *role = kind != HISTORY_GUARD && kind != HISTORY_FAILURE
						   ? pipeline->changed_by
						   : GetUserNameFromId(GetOuterUserId(), false);

	/* Positions from two different clusters make no range. */
	if (!XLogRecPtrIsInvalid(to) && from > to)
		from = InvalidXLogRecPtr;
	catalog_run("INSERT INTO outbox_cdc.history (pipeline, kind, role, from_lsn, to_lsn, detail)"
				" VALUES ($1::uuid, $2, $3, $4::pg_lsn, $5::pg_lsn, $6)",
				pipeline->id, kind_names[kind], role, lsn_to_text(from), lsn_to_text(to), detail);
}

/*
 * outages.c
 *		Reads and writes the entries "outage" and "recovery" of outbox_cdc.history.
 *
 * The two kinds alternate, so the latest says whether an outage is open, also after a restart.
 * Nobody asks for these entries, so unlike the others they are bounded in number.
 */
#include "postgres.h"

#include "catalog/outages.h"
#include "catalog/query.h"

#define MOST_ENTRIES "200"

/* Once so many outages have ended within this time, the next only prolongs the last. */
#define FLAPPING_OUTAGES "5"
#define FLAPPING_TIME "10 min"
#define FLAPPING_NOTE " (delivery then came and went)"

#define OUR_ENTRIES                                                                                \
	"outbox_cdc.history WHERE pipeline = $1::uuid AND kind IN ('outage', 'recovery')"
#define LATEST_ID "(SELECT max(id) FROM " OUR_ENTRIES ")"
#define AT_SECOND_PARAMETER "timestamptz '2000-01-01Z' + $2::bigint * interval '1 us'"
#define ADD_ENTRY "INSERT INTO outbox_cdc.history (pipeline, at, kind, role, detail)"

TimestampTz
outage_open_since(const Pipeline *pipeline)
{
	List *rows = catalog_run(
		"SELECT at FROM " OUR_ENTRIES " AND kind = 'outage' AND id = " LATEST_ID, pipeline->id);

	return rows ? row_get_timestamp(linitial(rows), "at") : 0;
}

/* Returns false unless delivery is flapping. */
static bool
reopen_last(const Pipeline *pipeline)
{
	if (catalog_run("DELETE FROM " OUR_ENTRIES " AND id = " LATEST_ID " AND " FLAPPING_OUTAGES
					" <= ("
					" SELECT count(*) FROM " OUR_ENTRIES " AND kind = 'recovery'"
					"    AND at > now() - interval '" FLAPPING_TIME "') RETURNING 1",
					pipeline->id) == NIL)
		return false;
	catalog_run("UPDATE outbox_cdc.history SET detail = detail || $2"
				" WHERE pipeline = $1::uuid AND id = " LATEST_ID " AND strpos(detail, $2) = 0",
				pipeline->id, FLAPPING_NOTE);
	return true;
}

void
outage_begin(const Pipeline *pipeline, TimestampTz at, const Diagnostic *cause)
{
	if (outage_open_since(pipeline) == 0 && !reopen_last(pipeline))
		catalog_run(ADD_ENTRY " VALUES ($1::uuid, " AT_SECOND_PARAMETER
							  ", 'outage', current_user, $3)",
					pipeline->id, int_to_text(at),
					psprintf("%s: %s", reason_code(cause->reason), cause->message));
}

void
outage_end(const Pipeline *pipeline, TimestampTz at)
{
	TimestampTz since = outage_open_since(pipeline);

	if (since == 0)
		return;
	catalog_run(ADD_ENTRY " VALUES ($1::uuid, " AT_SECOND_PARAMETER ", 'recovery', current_user,"
						  "  'delivery has gone on after ' || $3::bigint * interval '1 s')",
				pipeline->id, int_to_text(at), int_to_text((at - since) / USECS_PER_SEC));
	catalog_run("DELETE FROM " OUR_ENTRIES " AND id <= ("
				" SELECT id FROM " OUR_ENTRIES " ORDER BY id DESC OFFSET " MOST_ENTRIES " LIMIT 1)",
				pipeline->id);
}

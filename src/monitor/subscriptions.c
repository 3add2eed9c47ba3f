/*
 * subscriptions.c
 *		Finds the subscriptions that are to fill captured tables, and receive nothing.
 *
 * On a server that relays another, a pipeline has nothing to send while its subscription is stuck,
 * and would seem healthy. PostgreSQL's apply worker exits on any error, and is started again some
 * seconds later. So a stuck subscription shows as one with no worker that has heard from its
 * source.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "catalog/capture.h"
#include "catalog/query.h"
#include "monitor/subscriptions.h"

void
subscriptions_add_problems(ProblemList *problems, const Pipeline *pipeline)
{
	const Capture *capture;
	const TableSelection *selection;
	Oid reported = InvalidOid;
	List *tables;
	ListCell *cell;

	if (pipeline->goal == GOAL_DROPPED || pipeline->goal == GOAL_FINISHED || RecoveryInProgress())
		return;
	tables = catalog_run("SELECT subid, subname::text, srrelid"
						 "  FROM pg_subscription_rel JOIN pg_stat_subscription ON subid = srsubid"
						 " WHERE relid IS NULL"
						 " GROUP BY 1, 2, 3 HAVING count(received_lsn) = 0 ORDER BY 1");
	if (tables == NIL || (capture = capture_if_valid(pipeline, InvalidOid)) == NULL ||
		(selection = capture_selection(capture)) == NULL)
		return;

	foreach (cell, tables)
	{
		const CatalogRow *row = lfirst(cell);

		if (row_get_oid(row, "subid") == reported ||
			!OidIsValid(publication_topmost(selection, row_get_oid(row, "srrelid"))))
			continue;
		reported = row_get_oid(row, "subid");
		health_add(problems, HEALTH_WARNING, REASON_SUBSCRIPTION_DOWN,
				   psprintf("subscription \"%s\" receives no changes for the captured tables",
							row_get_text(row, "subname")),
				   "If it is enabled, the server log says why its apply worker ends.");
	}
}

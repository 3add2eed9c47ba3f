/*
 * key_drift.c
 *		Reports the changes after which a table's keys may not be those of its rows.
 *
 * If the WAL lacks a row's old key, a delete leaves that key in the topic, and so does an update
 * that changes it, which cannot be told from one that does not. A deferrable key can end a
 * transaction in doubt. Only a comparison can find the keys concerned.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "plugin/key_drift.h"
#include "plugin/table_key.h"

typedef enum KeyDriftCause
{
	CAUSE_UNLOGGED_KEY,
	CAUSE_DEFERRABLE_KEY,
} KeyDriftCause;

void
key_drift_note_unlogged(RecurringDrift *drift, Relation relation, CachedRelation *entry,
						XLogRecPtr commit_end)
{
	/* Whoever leaves out deletes wants old keys to stay. */
	if (!(entry->operations & OPERATION_DELETE) ||
		!recurring_drift_is_news(drift, entry->relid, CAUSE_UNLOGGED_KEY, commit_end))
		return;
	recurring_drift_report(
		drift, CAUSE_UNLOGGED_KEY,
		(Problem){REASON_REPLICA_IDENTITY_MISSING, entry->relid,
				  psprintf("an update or a delete of table %s may have left an old key in the "
						   "topic, because the replica identity lacks the key",
						   qualified_table_name(entry->relid)),
				  table_identity_hint(relation, entry->table->chosen_key), MEND_COMPARISON});
}

void
key_drift_end_transaction(RecurringDrift *drift, KeyHolders *holders, XLogRecPtr commit_end)
{
	List *tables = key_holders_end(holders);
	ListCell *cell;

	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);

		if (get_rel_name(table) == NULL ||
			!recurring_drift_is_news(drift, table, CAUSE_DEFERRABLE_KEY, commit_end))
			continue;
		recurring_drift_report(
			drift, CAUSE_DEFERRABLE_KEY,
			(Problem){REASON_UNPUBLISHED_CHANGE, table,
					  psprintf("the key of table %s is deferrable, and a transaction has left "
							   "unclear which row has some key",
							   qualified_table_name(table)),
					  "A key that is not deferrable needs no repairs.", MEND_COMPARISON});
	}
}

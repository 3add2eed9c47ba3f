/*
 * progress.c
 *		Writes outbox_cdc.progress.
 *
 * Users write this row only while the pipeline is stopped, so that a user's open transaction never
 * holds a row that a running worker needs.
 */
#include "postgres.h"

#include "catalog/history.h"
#include "catalog/progress.h"
#include "catalog/query.h"
#include "shmem/shared.h"

static char *
revision_of(const Pipeline *pipeline)
{
	return psprintf(INT64_FORMAT, pipeline->revision);
}

void
progress_store_request(const Pipeline *pipeline)
{
	catalog_run("UPDATE outbox_cdc.progress"
				"   SET request_revision = $2::bigint, resolution = $3, set_offset = $4::pg_lsn"
				" WHERE pipeline = $1::uuid",
				pipeline->id, revision_of(pipeline), resolution_names[pipeline->resolution],
				lsn_to_text(pipeline->set_offset));
}

void
progress_note_break_in_capture(const Pipeline *pipeline, Oid table)
{
	catalog_run("UPDATE outbox_cdc.table_options SET captured_from = $2::xid8"
				" WHERE pipeline = $1::uuid AND is_outbox AND $3::oid IN (0, tbl::oid)",
				pipeline->id, xid_to_text(ReadNextFullTransactionId()), psprintf("%u", table));
}

void
progress_note_start_of_capture(void)
{
	List *added = catalog_run("SELECT pipeline, tbl::oid FROM outbox_cdc.table_options"
							  " WHERE is_outbox AND captured_from IS NULL FOR UPDATE SKIP LOCKED");
	ListCell *cell;

	foreach (cell, added)
	{
		char **row = lfirst(cell);

		catalog_run("UPDATE outbox_cdc.table_options SET captured_from = $3::xid8"
					" WHERE pipeline = $1::uuid AND tbl = $2::oid::regclass",
					row[0], row[1], xid_to_text(shared_xid_after_change(row[0])));
	}
}

bool
progress_store(const Pipeline *pipeline)
{
	return catalog_run("UPDATE outbox_cdc.progress"
					   "   SET resolution = $3, set_offset = $4::pg_lsn, start_lsn = $5::pg_lsn,"
					   "       known_lsn = $6::pg_lsn, epoch = $7::integer, offset_topic = $8"
					   " WHERE pipeline = $1::uuid AND request_revision <= $2::bigint"
					   " RETURNING 1",
					   pipeline->id, revision_of(pipeline), resolution_names[pipeline->resolution],
					   lsn_to_text(pipeline->set_offset), lsn_to_text(pipeline->start_lsn),
					   lsn_to_text(pipeline->known_lsn), psprintf("%u", pipeline->epoch),
					   pipeline->offset_topic) != NIL;
}

void
progress_end_former_failure(const Pipeline *pipeline)
{
	if (pipeline->former_failure != NULL)
		catalog_run("UPDATE outbox_cdc.progress SET failed_revision = NULL"
					" WHERE pipeline = $1::uuid AND request_revision <= $2::bigint",
					pipeline->id, revision_of(pipeline));
}

void
progress_store_replacement(const Pipeline *pipeline, Reason loss)
{
	catalog_run("UPDATE outbox_cdc.progress SET slot_replaced_for = $2 WHERE pipeline = $1::uuid",
				pipeline->id, reason_code(loss));
}

Reason
progress_read_replacement(const Pipeline *pipeline)
{
	List *rows = pipeline->awaits_update
					 ? NIL
					 : catalog_run("SELECT slot_replaced_for FROM outbox_cdc.progress"
								   " WHERE pipeline = $1::uuid AND slot_replaced_for IS NOT NULL",
								   pipeline->id);

	if (rows == NIL)
		return REASON_NONE;
	return strcmp(((char **) linitial(rows))[0], reason_code(REASON_SLOT_INVALIDATED)) == 0
			   ? REASON_SLOT_INVALIDATED
			   : REASON_SLOT_MISSING;
}

bool
progress_store_loss(const Pipeline *pipeline)
{
	return catalog_run("UPDATE outbox_cdc.progress SET known_lsn = $3::pg_lsn,"
					   "       resolution = CASE resolution WHEN 'resnapshot' THEN resolution END"
					   " WHERE pipeline = $1::uuid AND request_revision <= $2::bigint RETURNING 1",
					   pipeline->id, revision_of(pipeline),
					   lsn_to_text(pipeline->known_lsn)) != NIL;
}

bool
progress_store_failure(const Pipeline *pipeline, const Failure *failure, XLogRecPtr from,
					   XLogRecPtr to)
{
	if (catalog_run(
			"UPDATE outbox_cdc.progress"
			"   SET failed_revision = $2::bigint, failure_reason = $3, failure_message = $4,"
			"       failure_hint = $5, failure_event = $6, known_lsn = $7::pg_lsn,"
			"       failure_row_xid = $8::xid, failure_table = $9::oid, failure_topic = $10,"
			"       failure_size = $11::bigint, failure_limit = $12::bigint, resolution = NULL"
			" WHERE pipeline = $1::uuid AND request_revision <= $2::bigint"
			" RETURNING 1",
			pipeline->id, revision_of(pipeline), failure->reason, failure->message, failure->hint,
			failure->event_id, lsn_to_text(pipeline->known_lsn), failure->row_xid, failure->table,
			failure->topic, failure->size, failure->limit) == NIL)
		return false;
	history_add(pipeline, HISTORY_FAILURE, from, to,
				psprintf("%s: %s", failure->reason, failure->message));
	return true;
}

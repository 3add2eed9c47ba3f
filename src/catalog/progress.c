/*
 * progress.c
 *		Writes outbox_cdc.progress, and reads and writes skipped_event and takeover.
 *
 * Workers write a pipeline's row of progress. Users write it only while the pipeline is stopped, so
 * that a user's open transaction never holds a row that a running worker needs. cdc_move() is the
 * exception: until it commits, a worker that is starting or spooling waits for it.
 *
 * A user's request stores its revision in request_revision. A worker's update applies only if the
 * worker has read that revision or a later one.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "catalog/history.h"
#include "catalog/progress.h"
#include "catalog/query.h"
#include "catalog/snapshot_job.h"

void
progress_store_request(const Pipeline *pipeline)
{
	catalog_run("UPDATE outbox_cdc.progress"
				"   SET request_revision = $2::bigint, resolution = $3, set_offset = $4::pg_lsn"
				" WHERE pipeline = $1::uuid",
				pipeline->id, int_to_text(pipeline->revision),
				resolution_names[pipeline->resolution], lsn_to_text(pipeline->set_offset));
}

bool
progress_store(const Pipeline *pipeline)
{
	return catalog_run("UPDATE outbox_cdc.progress"
					   "   SET resolution = $3, set_offset = $4::pg_lsn, start_lsn = $5::pg_lsn,"
					   "       known_lsn = $6::pg_lsn, epoch = $7::integer, offset_topic = $8,"
					   "       offset_limit = $9::pg_lsn, dry_run_in = nullif($10::oid, 0),"
					   "       is_moving = $11::boolean"
					   " WHERE pipeline = $1::uuid AND request_revision <= $2::bigint"
					   " RETURNING 1",
					   pipeline->id, int_to_text(pipeline->revision),
					   resolution_names[pipeline->resolution], lsn_to_text(pipeline->set_offset),
					   lsn_to_text(pipeline->start_lsn), lsn_to_text(pipeline->known_lsn),
					   int_to_text(pipeline->epoch), pipeline->offset_topic,
					   lsn_to_text(pipeline->offset_limit), int_to_text(pipeline->dry_run_in),
					   bool_to_text(pipeline->is_moving)) != NIL;
}

void
progress_end_former_failure(const Pipeline *pipeline)
{
	if (pipeline->former_failure != NULL)
		catalog_run("UPDATE outbox_cdc.progress SET failed_revision = NULL, failure_key = NULL"
					" WHERE pipeline = $1::uuid AND request_revision <= $2::bigint",
					pipeline->id, int_to_text(pipeline->revision));
}

void
progress_store_replacement(Pipeline *pipeline, Reason loss)
{
	pipeline->slot_replaced_for = loss;
	catalog_run("UPDATE outbox_cdc.progress SET slot_replaced_for = $2 WHERE pipeline = $1::uuid",
				pipeline->id, reason_code(loss));
}

Reason
progress_read_replacement(const Pipeline *pipeline)
{
	List *rows = pipeline->awaits_update
					 ? NIL
					 : catalog_run("SELECT slot_replaced_for FROM outbox_cdc.progress"
								   " WHERE pipeline = $1::uuid",
								   pipeline->id);

	return rows ? reason_from_code(row_get_text(linitial(rows), "slot_replaced_for")) : REASON_NONE;
}

bool
progress_store_loss(const Pipeline *pipeline)
{
	return catalog_run("UPDATE outbox_cdc.progress SET known_lsn = $3::pg_lsn,"
					   "       resolution = CASE resolution WHEN 'resnapshot' THEN resolution END"
					   " WHERE pipeline = $1::uuid AND request_revision <= $2::bigint RETURNING 1",
					   pipeline->id, int_to_text(pipeline->revision),
					   lsn_to_text(pipeline->known_lsn)) != NIL;
}

/* Only a deletion conflicts with this lock. */
bool
progress_is_being_deleted(const Pipeline *pipeline)
{
	return catalog_run("SELECT FROM outbox_cdc.progress WHERE pipeline = $1::uuid"
					   "   FOR KEY SHARE SKIP LOCKED",
					   pipeline->id) == NIL;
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
			pipeline->id, int_to_text(pipeline->revision), failure->reason, failure->message,
			failure->hint, failure->event_id, lsn_to_text(pipeline->known_lsn), failure->row_xid,
			failure->table, failure->topic, failure->size, failure->limit) == NIL)
		return false;
	history_add(pipeline, HISTORY_FAILURE, from, to,
				psprintf("%s: %s", failure->reason, failure->message));
	return true;
}

void
progress_store_failure_key(const Pipeline *pipeline, Bytes key)
{
	const Oid types[] = {TEXTOID, BYTEAOID};
	const NullableDatum parameters[] = {
		{CStringGetTextDatum(pipeline->id)},
		{key.length > 0 ? PointerGetDatum(cstring_to_text_with_len(key.data, key.length)) : 0,
		 key.length == 0}};

	catalog_run_typed("UPDATE outbox_cdc.progress SET failure_key = $2 WHERE pipeline = $1::uuid",
					  lengthof(types), types, parameters);
}

Bytes
progress_read_failure_key(const Pipeline *pipeline)
{
	List *rows = catalog_run("SELECT failure_key FROM outbox_cdc.progress"
							 " WHERE pipeline = $1::uuid AND failure_event = $2",
							 pipeline->id, pipeline->failure->event_id);

	return rows ? bytea_contents(row_get_bytea(linitial(rows), "failure_key")) : BYTES_NULL;
}

void
progress_store_has_spool(const Pipeline *pipeline, bool has_spool)
{
	catalog_run("UPDATE outbox_cdc.progress"
				"   SET has_spool = $2::boolean,"
				"       offset_limit = CASE WHEN $2::boolean THEN offset_limit END"
				" WHERE pipeline = $1::uuid AND (NOT has_spool OR NOT $2::boolean)",
				pipeline->id, has_spool ? "true" : "false");
}

void
progress_store_dry_run(const Pipeline *pipeline, Oid database, XLogRecPtr offset_limit)
{
	catalog_run("UPDATE outbox_cdc.progress SET dry_run_in = $2::oid, offset_limit = $3::pg_lsn"
				" WHERE pipeline = $1::uuid",
				pipeline->id, int_to_text(database), lsn_to_text(offset_limit));
}

void
progress_store_move(const Pipeline *pipeline)
{
	catalog_run("UPDATE outbox_cdc.progress"
				"   SET request_revision = $2::bigint, offset_topic = NULL, is_moving = true"
				" WHERE pipeline = $1::uuid",
				pipeline->id, int_to_text(pipeline->revision));
}

void
progress_store_names_checked(const Pipeline *pipeline)
{
	catalog_run("UPDATE outbox_cdc.progress SET names_checked = true WHERE pipeline = $1::uuid",
				pipeline->id);
}

void
skipped_event_add(const Pipeline *pipeline, EventPosition event, const char *row_xid)
{
	catalog_run("INSERT INTO outbox_cdc.skipped_event"
				" VALUES ($1::uuid, $2::integer, coalesce($3, '0/0')::pg_lsn, $4::bigint, $5::xid)"
				" ON CONFLICT DO NOTHING",
				pipeline->id, int_to_text(pipeline->epoch), lsn_to_text(event.commit_lsn),
				int_to_text((int64) event.ordinal), row_xid);
}

/* Decoding compares every change with each, so those that delivery has passed are left out. */
List *
skipped_event_list(const Pipeline *pipeline)
{
	List *rows =
		catalog_run("SELECT commit_lsn, ordinal FROM outbox_cdc.skipped_event"
					" WHERE pipeline = $1::uuid AND epoch = $2::integer"
					"   AND (commit_lsn = '0/0' OR commit_lsn >= coalesce($3, '0/0')::pg_lsn)",
					pipeline->id, int_to_text(pipeline->epoch), lsn_to_text(pipeline->known_lsn));
	ListCell *cell;

	foreach (cell, rows)
	{
		EventPosition *event = palloc(sizeof(EventPosition));

		event->commit_lsn = row_get_lsn(lfirst(cell), "commit_lsn");
		event->ordinal = row_get_int(lfirst(cell), "ordinal");
		lfirst(cell) = event;
	}
	return rows;
}

List *
skipped_event_row_xids(const Pipeline *pipeline)
{
	return rows_get_oids(catalog_run("SELECT row_xid::text::oid FROM outbox_cdc.skipped_event"
									 " WHERE pipeline = $1::uuid AND row_xid IS NOT NULL",
									 pipeline->id),
						 "row_xid");
}

void
skipped_event_forget_leftovers(void)
{
	catalog_run("DELETE FROM outbox_cdc.skipped_event e WHERE commit_lsn = '0/0' AND NOT EXISTS ("
				"SELECT FROM outbox_cdc.snapshot WHERE pipeline = e.pipeline AND " UNFINISHED_JOB
				")");
}

void
takeover_store(const Pipeline *pipeline, const Takeover *takeover)
{
	catalog_run("INSERT INTO outbox_cdc.takeover"
				"       (pipeline, old_slot, resume_lsn, last_commit, xid, change_lsn,"
				"        changes_at_lsn)"
				" VALUES ($1::uuid, $2, $3::pg_lsn, $4::pg_lsn, $5::xid, $6::pg_lsn, $7::bigint)",
				pipeline->id, takeover->old_slot, lsn_to_text(takeover->resume_lsn),
				lsn_to_text(takeover->last_commit), int_to_text(takeover->xid),
				lsn_to_text(takeover->change_lsn), int_to_text(takeover->changes_at_lsn));
}

Takeover *
takeover_find(const Pipeline *pipeline)
{
	List *rows =
		catalog_run("SELECT * FROM outbox_cdc.takeover WHERE pipeline = $1::uuid", pipeline->id);
	Takeover *takeover;
	const CatalogRow *row;

	if (rows == NIL)
		return NULL;
	row = linitial(rows);
	takeover = palloc(sizeof(Takeover));
	takeover->old_slot = row_get_text(row, "old_slot");
	takeover->resume_lsn = row_get_lsn(row, "resume_lsn");
	takeover->last_commit = row_get_lsn(row, "last_commit");
	takeover->xid = row_get_xid(row, "xid");
	takeover->change_lsn = row_get_lsn(row, "change_lsn");
	takeover->changes_at_lsn = row_get_int(row, "changes_at_lsn");
	return takeover;
}

static void
refuse_slot(int sqlstate, const char *name, const char *problem, const char *hint)
{
	ereport(ERROR, errcode(sqlstate), errreason(REASON_TAKEOVER_REFUSED),
			errmsg("cannot take over: replication slot \"%s\" %s", name, problem),
			errhint("%s", hint));
}

SlotState
takeover_require_usable_slot(const char *name)
{
	const char *anew = "Import the connector without take_over, which takes a new snapshot.";
	SlotState slot;

	if (!slot_state_read(name, &slot))
		refuse_slot(ERRCODE_UNDEFINED_OBJECT, name, "does not exist", anew);
	if (slot.database != MyDatabaseId)
		refuse_slot(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, name,
					"is not a logical slot of this database",
					"Import the connector in its own database.");
	if (slot.invalidated)
		refuse_slot(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, name, "has lost WAL that it needs",
					anew);
	return slot;
}

void
takeover_require_unused(const SlotState *slot, const char *retry)
{
	if (slot->active_pid != 0)
		refuse_slot(ERRCODE_OBJECT_IN_USE, NameStr(slot->name),
					psprintf("is in use by process %d, so the connector is still running",
							 (int) slot->active_pid),
					psprintf("Stop it with PUT /connectors/NAME/stop; a paused one keeps the slot. "
							 "Then %s.",
							 retry));
}

/*
 * The name stays until the pipeline has made its copy of the slot, as shown by start_lsn. Until
 * then it is needed to refuse a start, if the connector's slot is gone.
 */
void
takeover_forget_dropped_slots(void)
{
	catalog_run("UPDATE outbox_cdc.takeover t SET old_slot = NULL FROM outbox_cdc.progress p"
				" WHERE p.pipeline = t.pipeline AND start_lsn IS NOT NULL"
				"   AND old_slot IS NOT NULL"
				"   AND old_slot NOT IN (SELECT slot_name FROM pg_replication_slots)");
}

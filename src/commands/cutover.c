/*
 * cutover.c
 *		Finds where a pipeline goes on from a Debezium connector, and whether it can.
 *
 * The place is found from the connector's slot and its offset. The offset is usually ahead of the
 * slot, which Connect advances only now and then. Both are read in the caller's session, so that a
 * refusal leaves nothing behind. The slot is copied later, by the worker, since copying cannot be
 * rolled back.
 *
 * All checks work while the connector runs, so that a dry run can make them before it is stopped.
 */
#include "postgres.h"

#include "catalog/history.h"
#include "catalog/progress.h"
#include "commands/cutover.h"
#include "common/transaction.h"
#include "common/wal.h"
#include "kafka_client/kafka_probe.h"
#include "shmem/dry_run.h"

#define READ_TIMEOUT_MS 60000
#define CANNOT "cannot take over: "
#define WITHOUT_TOPIC "Without offset.storage.topic, the pipeline goes on from the slot alone."

/* Where the new pipeline goes on from the connector. */
struct Cutover
{
	Takeover takeover;
	XLogRecPtr gap_from; /* valid if the slot is ahead of the offset, and that is accepted */
	SlotState slot;		 /* the connector's */
};

typedef struct OffsetRequest
{
	const Import *import;
	const Options *options;
	ConnectorOffset offset;
} OffsetRequest;

/* Has the publisher search Connect's offset topic. The request is three terminated strings. */
static void
ask_for_offset(void *argument)
{
	OffsetRequest *request = argument;
	const char *texts[] = {request->import->offset_topic->value, request->import->connector_name,
						   request->options->topic_prefix};
	StringInfoData tail;

	initStringInfo(&tail);
	for (size_t i = 0; i < lengthof(texts); i++)
		appendBinaryStringInfo(&tail, texts[i], (int) strlen(texts[i]) + 1);
	publisher_request(FRAME_READ_CONNECTOR_OFFSET, (Bytes){tail.data, tail.len});
	if (!kafka_probe_await(READ_TIMEOUT_MS))
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg(CANNOT "the connector's offset could not be read"),
				errdetail("%s", kafka_probe_failure()),
				errhint("Check the brokers, the topic's name and its ACLs. " WITHOUT_TOPIC));
	request->offset = publisher->connector_offset;
}

static void
refuse_takeover(const char *problem, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg(CANNOT "%s", problem),
			errhint("%s", hint));
}

/* Returns the connector's offset, and refuses one that no pipeline could go on from. */
static ConnectorOffset
read_offset(const Import *import, const Options *options)
{
	OffsetRequest request = {import, options};

	if (import->connector_name == NULL)
		refuse_takeover("the connector has no name, under which its offset is stored",
						"Give it in options, as {\"connector\": \"NAME\"}.");
	kafka_probe_run(import->pipeline_name, NULL, options, kafka_config_require(options),
					ask_for_offset, &request);

	if (request.offset.stage == CONNECTOR_OFFSET_UNREADABLE)
		refuse_takeover("the connector's offset is not one that Debezium writes", WITHOUT_TOPIC);
	if (request.offset.stage == CONNECTOR_IN_SNAPSHOT)
		refuse_takeover("the connector stopped in the middle of a snapshot",
						"Resume it until the snapshot is done, or import it without take_over.");
	if (Max(request.offset.lsn, request.offset.last_commit) > wal_inserted_end())
		refuse_takeover("the connector's offset is beyond the end of this server's WAL",
						"It was capturing another server. Import it without take_over.");
	if (request.offset.stage == CONNECTOR_IN_BACKFILL)
		ereport(WARNING, errmsg("the connector stopped in the middle of an incremental snapshot"),
				errhint("It is not continued. Start it again with cdc_snapshot()."));
	return request.offset;
}

/*
 * The slot has let go of changes that the offset does not cover. That is a gap, if the user allows
 * it.
 */
static void
accept_slot_ahead(Cutover *cutover, const Options *options, XLogRecPtr offset)
{
	if (options->mismatch_strategy != STRATEGY_TRUST_SLOT &&
		options->mismatch_strategy != STRATEGY_TRUST_GREATER_LSN)
		refuse_takeover(
			psprintf("the connector's slot, at %X/%X, is ahead of its offset, at %X/%X",
					 LSN_FORMAT_ARGS(cutover->takeover.resume_lsn), LSN_FORMAT_ARGS(offset)),
			"Changes in between may not be in Kafka, and cannot be read again. That is usual with "
			"lsn.flush.mode=connector_and_driver, or after a crash. To go on and record the gap, "
			"give " STRATEGY_OPTION "=trust_slot in options.");
	cutover->gap_from = offset;
}

/* Moves the cutover on from the slot's position to the connector's offset. */
static void
follow_offset(Cutover *cutover, const Import *import)
{
	const Options *options = import_options(import);
	ConnectorOffset offset = read_offset(import, options);
	Takeover *takeover = &cutover->takeover;
	XLogRecPtr furthest = Max(offset.lsn, offset.last_commit);

	if (offset.stage == CONNECTOR_HAS_NO_OFFSET)
	{
		ereport(WARNING,
				errmsg("topic \"%s\" has no offset of this connector and topic.prefix",
					   import->offset_topic->value),
				errhint("The pipeline goes on from the slot. If the connector had not finished its "
						"snapshot, call cdc_snapshot()."));
		entry_decide(import->offset_topic, OUTCOME_NOT_NEEDED,
					 "It has no offset of this connector.");
		return;
	}

	/*
	 * Read the slot again, now that the offset has been read. Only a slot that is still unused
	 * shows that the connector can have stored no later offset. One that was in use may have
	 * passed the offset since, so for that the earlier position counts.
	 */
	if (cutover->slot.active_pid == 0)
		cutover->slot = takeover_require_usable_slot(takeover->old_slot);
	takeover->resume_lsn = cutover->slot.confirmed_flush;
	if (takeover->resume_lsn > furthest)
		accept_slot_ahead(cutover, options, furthest);
	takeover->resume_lsn = Max(takeover->resume_lsn, offset.last_commit);
	takeover->last_commit = offset.last_commit;

	/*
	 * wal2json can give all changes of a transaction the position of its commit. The offset then
	 * does not show which of them are in Kafka, so that transaction is sent again.
	 */
	if (strcmp(NameStr(cutover->slot.plugin), "wal2json") != 0)
	{
		takeover->xid = (TransactionId) offset.xid;
		takeover->change_lsn = offset.change_lsn;
		takeover->changes_at_lsn = (int64) offset.changes_at_lsn;
	}
	if (import->take_over)
		entry_decide(import->offset_topic, OUTCOME_APPLIED,
					 psprintf("The pipeline goes on after the connector's last event, at %X/%X.",
							  LSN_FORMAT_ARGS(offset.lsn)));
}

static void
require_known(const Entry *entry)
{
	if (entry != NULL && entry->obstacle != NULL)
		refuse_takeover(psprintf("the value of %s is not known", entry_label(entry)),
						entry->obstacle);
}

/*
 * A connector that uses another plugin needs no publication. Decoding takes the pipeline's new one
 * for the WAL from before it was made: see Capture.
 */
static Cutover *
plan_from_slot(const Import *import)
{
	Cutover *cutover = palloc0(sizeof(Cutover));

	require_known(import->slot);
	require_known(import->offset_topic);
	cutover->slot = takeover_require_usable_slot(import->slot->value);
	cutover->takeover = (Takeover){import->slot->value, cutover->slot.confirmed_flush};

	if (!import->uses_publication && !import->has_other_plugin)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg(CANNOT "the connector's publication \"%s\" does not exist",
					   import->publication_name),
				errhint("Check its publication.name and slot.name."));
	if (import_options(import)->snapshot_mode == SNAPSHOT_MODE_INITIAL_ONLY)
		refuse_takeover("with snapshot.mode=initial_only there is no stream to go on with",
						"Import the connector without take_over.");
	if (cutover->slot.active_pid != 0 &&
		entry_is(import_find(import, HELD_BY_CONNECTOR, "slot.drop.on.stop"), "true"))
		refuse_takeover("with slot.drop.on.stop, the connector drops its slot when it stops",
						"Set that to false. The connector then restarts, and drops the slot once "
						"more, so do it while nothing writes.");
	return cutover;
}

Cutover *
cutover_plan(const Import *import)
{
	Cutover *cutover;

	dry_run_prevent("take over from a connector");
	cutover = plan_from_slot(import);
	if (import->offset_topic != NULL)
		follow_offset(cutover, import);
	return cutover;
}

/* An import that does not take over asks Kafka only if its options name an offset topic. */
static bool
forecast_reads_offset(const Import *import)
{
	return import_find(import, HELD_BY_WORKER, "offset.storage.topic") != NULL;
}

static void
try_plan(void *import)
{
	(void) (forecast_reads_offset(import) ? cutover_plan(import) : plan_from_slot(import));
}

void
cutover_forecast(Import *import)
{
	const char *problem;
	ErrorData *error;
	SlotState slot;

	if (settings_give(import->overrides, "topic.shadow.prefix") || dry_run_is_on())
		return;
	if ((error = subtransaction_catch(try_plan, import)) == NULL)
	{
		import_assume(import, "take_over", OUTCOME_NOT_NEEDED,
					  forecast_reads_offset(import)
						  ? "It would work once the connector is stopped."
						  : "It would work once the connector is stopped. To check its offset "
							"too, give offset.storage.topic in options.");
		return;
	}
	if (error_is_passing(error))
		ReThrowError(error);
	problem = error->message + (starts_with(error->message, CANNOT) ? strlen(CANNOT) : 0);
	import_assume(import, "take_over", OUTCOME_LEFT_OUT,
				  psprintf("It would fail: %s. %s", problem, error->hint ? error->hint : ""));

	/* Without a slot the connector has never run here, and a takeover is hardly intended. */
	if (slot_state_read(import->slot->value, &slot))
		ereport(WARNING, errmsg("take_over would fail: %s", problem),
				error->detail ? errdetail_internal("%s", error->detail) : 0,
				error->hint ? errhint("%s", error->hint) : 0);
}

void
cutover_store(const Pipeline *pipeline, const Cutover *cutover)
{
	const Takeover *takeover = &cutover->takeover;

	takeover_require_unused(&cutover->slot, "import again: nothing else stands in the way");
	takeover_store(pipeline, takeover);
	if (!XLogRecPtrIsInvalid(cutover->gap_from))
		history_add(pipeline, HISTORY_GAP, cutover->gap_from, takeover->resume_lsn,
					"trusted the slot: it was ahead of the connector's offset");
	history_add(pipeline, HISTORY_TAKEOVER, InvalidXLogRecPtr, takeover->resume_lsn,
				psprintf("took over from slot \"%s\"", takeover->old_slot));
}

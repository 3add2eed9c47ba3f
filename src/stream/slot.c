/*
 * slot.c
 *		Creates and acquires a pipeline's replication slot.
 *
 * A slot is created only while the catalog says that there has never been one. A second slot would
 * start later than the first had got, and hide the changes in between.
 */
#include "postgres.h"

#include "access/xlogutils.h"
#include "pgstat.h"
#include "replication/logical.h"

#include "compat.h"
#include "state/process.h"
#include "state/slot_state.h"
#include "stream/self.h"
#include "stream/slot.h"

#define START_AGAIN_HINT                                                                           \
	"The changes since the last delivered event are lost. To start again from now, call "          \
	"cdc_drop() and cdc_create()."

void
slot_verify(const Pipeline *pipeline)
{
	SlotState slot;

	if (!slot_state_read(pipeline->slot_name, &slot))
	{
		if (!XLogRecPtrIsInvalid(pipeline->start_lsn))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errreason(REASON_SLOT_MISSING),
					errmsg("replication slot \"%s\" no longer exists", pipeline->slot_name),
					errhint(START_AGAIN_HINT));
	}
	else if (!slot_state_is_ours(&slot))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errreason(REASON_SLOT_CONFLICT),
				errmsg("replication slot \"%s\" belongs to another database or plugin",
					   pipeline->slot_name),
				errhint("If this database is a copy, remove the pipeline from it with cdc_drop(), "
						"which leaves that slot alone."));
	else if (slot.invalidated)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errreason(REASON_SLOT_INVALIDATED),
				errmsg("replication slot \"%s\" has been invalidated", pipeline->slot_name),
				errhint(START_AGAIN_HINT));
}

static void
create_slot(const char *name)
{
	LogicalDecodingContext *decoding;

	if (list_length(slot_state_list()) >= max_replication_slots)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errreason(REASON_NO_FREE_SLOT), errmsg("all replication slots are in use"),
				errhint(NO_FREE_SLOT_HINT));

	/* An ephemeral slot vanishes if we exit while it waits for running transactions to end. */
	pgstat_report_activity(STATE_RUNNING, "creating the replication slot");
	compat_create_ephemeral_slot(name);
	decoding = CreateInitDecodingContext(PLUGIN_NAME, NIL, false, InvalidXLogRecPtr,
										 XL_ROUTINE(.page_read = read_local_xlog_page,
													.segment_open = wal_segment_open,
													.segment_close = wal_segment_close),
										 NULL, NULL, NULL);
	DecodingContextFindStartpoint(decoding);
	FreeDecodingContext(decoding);
	ReplicationSlotPersist();
	ReplicationSlotRelease();
}

static void
record_start(void *argument)
{
	const Pipeline *pipeline = argument;

	pipeline_record_start(pipeline, pipeline->start_lsn);
}

void
slot_create_if_new(Pipeline *pipeline)
{
	SlotState slot;

	if (!XLogRecPtrIsInvalid(pipeline->start_lsn))
		return;

	/* cdc_create() refuses a name in use, so a slot that is there is from an earlier attempt. */
	while (!slot_state_read(pipeline->slot_name, &slot))
		create_slot(pipeline->slot_name);
	pipeline->start_lsn = slot.confirmed_flush;
	process_run_transaction(record_start, pipeline);
}

void
slot_acquire(const Pipeline *pipeline)
{
	compat_acquire_slot(pipeline->slot_name);

	/* Only now can it no longer be replaced or invalidated behind our back. */
	slot_verify(pipeline);
}

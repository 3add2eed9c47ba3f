/*
 * emit_slot.c
 *		The slot that cdc_emit() needs of a pipeline.
 *
 * An emitted event exists only in the WAL, so without a slot the call must fail, and with it the
 * application's transaction. A pipeline with outbox.emit is therefore given a slot whenever it can
 * have one, whether or not it runs or reaches Kafka.
 *
 * Settings are read one by one here, so that a bad option cannot keep the slot away.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "catalog/emit_slot.h"
#include "common/guc.h"
#include "shmem/slot_state.h"

#define SPACES " \t\r\n\f\v"

static bool
is_on(const Pipeline *pipeline, const char *name)
{
	const Setting *setting = settings_find(settings_from_jsonb(pipeline->settings), name);
	const char *text = setting && setting->value ? setting->value : "";
	bool value;

	text += strspn(text, SPACES);
	return parse_bool_with_len(text, strcspn(text, SPACES), &value) && value;
}

bool
emit_relies_on(const Pipeline *pipeline)
{
	return pipeline->goal != GOAL_DROPPED && is_on(pipeline, "outbox.emit");
}

/*
 * A restore creates publications after it has loaded the tables. A slot from before that would have
 * every restored row, and every old event of an outbox, published again as an insert.
 */
bool
emit_replaces_lost_slot(const Pipeline *pipeline)
{
	return pipeline->has_publication && emit_relies_on(pipeline);
}

/* A transaction that commits after a slot's creation has ended is decoded whole. */
bool
emit_slot_is_ready(const Pipeline *pipeline)
{
	SlotState slot;

	return slot_state_read_ours(pipeline->slot_name, &slot) && !slot.being_created &&
		   !slot.invalidated;
}

bool
emit_slot_is_wanted(const Pipeline *pipeline)
{
	SlotState slot;

	if (!pipelines_enabled || pipeline->awaits_update || emit_slot_is_ready(pipeline))
		return false;

	/* Another attempt would fail as the last did. */
	if ((pipeline->failure != NULL && XLogRecPtrIsInvalid(pipeline->start_lsn)) ||
		(slot_state_read(pipeline->slot_name, &slot) &&
		 !slot_state_belongs_to(&slot, MyDatabaseId)))
		return false;
	return XLogRecPtrIsInvalid(pipeline->start_lsn) ? emit_relies_on(pipeline)
													: emit_replaces_lost_slot(pipeline);
}

bool
emit_slot_fails_over(const Pipeline *pipeline)
{
	return is_on(pipeline, "slot.failover");
}

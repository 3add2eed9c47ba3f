/*
 * emit.c
 *		What cdc_emit() needs from the catalog: its key, and a pipeline with a slot.
 *
 * An emitted event exists only in the WAL, so without a slot the call must fail, and with it the
 * application's transaction. A pipeline with outbox.emit is therefore given a slot whenever it can
 * have one, whether or not it runs or reaches Kafka.
 *
 * Settings are read one by one here, not through Options, so that a bad value of some other option
 * cannot keep the slot from being created.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "catalog/emit.h"
#include "catalog/query.h"
#include "common/guc.h"
#include "shmem/slot_state.h"

#define SPACES " \t\r\n\f\v"

/* This scans the table itself, because the output function of the key's type hides the value. */
EmitKey *
emit_key_read(void)
{
	EmitKey *key = palloc(sizeof(EmitKey));
	Relation table;
	Snapshot snapshot;
	TableScanDesc scan;
	HeapTuple tuple;
	bool is_null = true;
	Datum value = (Datum) 0;

	if (!catalog_is_installed())
		return NULL;
	table = table_open(catalog_table_oid("emit_key"), AccessShareLock);
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	scan = table_beginscan(table, snapshot, 0, NULL);
	if ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
		value = heap_getattr(tuple, EMIT_KEY_COLUMN, RelationGetDescr(table), &is_null);
	if (is_null)
		elog(ERROR, "table outbox_cdc.emit_key is empty");
	memcpy(key->bytes, DatumGetPointer(value), EMIT_KEY_SIZE);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(table, AccessShareLock);
	return key;
}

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
 * The slot waits for the publication, because a restore creates publications after it has loaded
 * the tables. A slot from before that would have every restored row, and every old event of an
 * outbox, published again as an insert.
 */
bool
emit_replaces_lost_slot(const Pipeline *pipeline)
{
	return pipeline->has_publication && emit_relies_on(pipeline);
}

bool
emit_slot_is_wanted(const Pipeline *pipeline)
{
	SlotState slot;

	if (!pipelines_enabled || pipeline->is_dry || pipeline->awaits_update ||
		slot_state_is_ready(pipeline->slot_name))
		return false;

	if (pipeline_lost_topics(pipeline))
		return false;

	/*
	 * If the first slot could not be created, or its name is taken, another attempt would fail too.
	 */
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

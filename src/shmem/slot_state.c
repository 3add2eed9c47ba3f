/*
 * slot_state.c
 *		Reads replication slots without acquiring them.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "common/string.h"
#include "miscadmin.h"
#include "storage/fd.h"

#include "compat.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"

static void
copy_fields(const ReplicationSlot *slot, SlotState *state)
{
	state->name = slot->data.name;
	state->plugin = slot->data.plugin;
	state->database = slot->data.database;
	state->active_pid = slot->active_pid;
	state->being_created = slot->data.persistency == RS_EPHEMERAL;
	state->temporary = slot->data.persistency == RS_TEMPORARY;
	state->invalidated = compat_slot_is_invalidated(slot);
	state->failover = compat_slot_is_failover(slot);
	state->synced = compat_slot_is_synced(slot);
	state->restart_lsn = slot->data.restart_lsn;
	state->confirmed_flush = slot->data.confirmed_flush;
	state->catalog_xmin = slot->data.catalog_xmin;
}

static void
copy_slot(ReplicationSlot *slot, SlotState *state)
{
	SpinLockAcquire(&slot->mutex);
	copy_fields(slot, state);
	SpinLockRelease(&slot->mutex);
}

List *
slot_state_list(void)
{
	List *states = NIL;

	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	for (int i = 0; i < max_replication_slots; i++)
	{
		ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];

		if (!slot->in_use)
			continue;
		states = lappend(states, palloc(sizeof(SlotState)));
		copy_slot(slot, llast(states));
	}
	LWLockRelease(ReplicationSlotControlLock);
	return states;
}

bool
slot_state_read(const char *name, SlotState *state)
{
	ReplicationSlot *slot;

	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	slot = SearchNamedReplicationSlot(name, false);
	if (slot != NULL)
		copy_slot(slot, state);
	LWLockRelease(ReplicationSlotControlLock);
	return slot != NULL;
}

bool
slot_state_read_ours(const char *name, SlotState *state)
{
	return slot_state_read(name, state) && slot_state_belongs_to(state, MyDatabaseId);
}

/* A transaction that commits after the creation of a slot has ended is decoded whole. */
bool
slot_state_is_ready(const char *name)
{
	SlotState slot;

	return slot_state_read_ours(name, &slot) && !slot.being_created && !slot.invalidated;
}

bool
slot_state_belongs_to(const SlotState *state, Oid database)
{
	return state->database == database && strcmp(NameStr(state->plugin), PLUGIN_NAME) == 0;
}

/* Whether some pipeline took over from the connector that had this slot. It takes no lock. */
static bool
was_taken_over(const SlotState *state)
{
	for_each_shared_pipeline (entry)
		if (OidIsValid(entry->database) && entry->database == state->database &&
			strncmp(NameStr(entry->guard.old_slot), NameStr(state->name), NAMEDATALEN) == 0)
			return true;
	return false;
}

bool
slot_state_is_ours(const SlotState *state)
{
	return !state->temporary && !state->invalidated && !XLogRecPtrIsInvalid(state->restart_lsn) &&
		   (strcmp(NameStr(state->plugin), PLUGIN_NAME) == 0 || was_taken_over(state));
}

XLogRecPtr
slot_state_oldest_of_ours(void)
{
	XLogRecPtr oldest = InvalidXLogRecPtr;

	for (int i = 0; i < max_replication_slots; i++)
	{
		const ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];
		SlotState state;

		if (!slot->in_use)
			continue;
		copy_fields(slot, &state);
		if (slot_state_is_ours(&state) &&
			(XLogRecPtrIsInvalid(oldest) || state.restart_lsn < oldest))
			oldest = state.restart_lsn;
	}
	return oldest;
}

char *
slot_name_for_database(const char *wanted, Oid database)
{
	const char *suffix = psprintf("_%u", database);

	return psprintf("%.*s%s", (int) (NAMEDATALEN - 1 - strlen(suffix)), wanted, suffix);
}

bool
slot_name_stands_for(const char *name, const char *wanted, Oid database)
{
	return strcmp(name, wanted) == 0 || strcmp(name, slot_name_for_database(wanted, database)) == 0;
}

char *
slot_lost_message(const char *slot_name, Reason reason)
{
	return psprintf("replication slot \"%s\" %s", slot_name,
					reason == REASON_SLOT_MISSING ? "no longer exists" : "has been invalidated");
}

char *
slot_replaced_message(const char *slot_name)
{
	return psprintf("replication slot \"%s\" was lost and has been created again", slot_name);
}

char *
slot_lost_hint(const char *pipeline_name)
{
	return psprintf(
		"Changes since the last delivered event cannot be read any more. To go on from "
		"now with a new slot, and record the gap: SELECT cdc_resolve('%s', 'accept_gap'). "
		"To send every row again as well: SELECT cdc_resolve('%s', 'resnapshot').",
		pipeline_name, pipeline_name);
}

int64
slot_state_spill_bytes(const SlotState *slot)
{
	char *directory = psprintf("pg_replslot/%s", NameStr(slot->name));
	DIR *files = AllocateDir(directory);
	const struct dirent *file;
	int64 bytes = 0;

	/* The slot and its files may vanish while we look. */
	while ((file = ReadDirExtended(files, directory, DEBUG1)) != NULL)
	{
		char path[MAXPGPATH];
		struct stat status;

		snprintf(path, sizeof(path), "%s/%s", directory, file->d_name);
		if (pg_str_endswith(path, ".spill") && stat(path, &status) == 0)
			bytes += status.st_size;
	}
	FreeDir(files);
	pfree(directory);
	return bytes;
}

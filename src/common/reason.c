/*
 * reason.c
 *		Reason codes, and the label that carries one from ereport() to the worker's handler.
 *
 * reason.h says how to add one. t/040_docs.pl finds the codes in the table below by pattern.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "common/reason.h"

static const struct
{
	const char *code;
	bool permanent;
} reasons[] = {
	[REASON_NONE] = {NULL, false},
	[REASON_CATALOG_XMIN_AGE] = {"catalog_xmin_age", false},
	[REASON_DEAD_LETTERS] = {"dead_letters", false},
	[REASON_DISABLED] = {"disabled", false},
	[REASON_DROP_PENDING] = {"drop_pending", false},
	[REASON_EMIT_REFUSED] = {"emit_refused", false},
	[REASON_EVENT_BLOCKED] = {"event_blocked", true},
	[REASON_IDENTITY_CHANGED] = {"identity_changed", true},
	[REASON_INVALID_CONFIGURATION] = {"invalid_configuration", true},
	[REASON_KAFKA_ERROR] = {"kafka_error", false},
	[REASON_KAFKA_FILE_INVALID] = {"kafka_file_invalid", false},
	[REASON_KAFKA_UNREACHABLE] = {"kafka_unreachable", false},
	[REASON_LAGGING] = {"lagging", false},
	[REASON_LAUNCHER_DOWN] = {"launcher_down", false},
	[REASON_MANAGER_DOWN] = {"manager_down", false},
	[REASON_NO_FREE_SLOT] = {"no_free_slot", false},
	[REASON_NO_FREE_WORKER] = {"no_free_worker", false},
	[REASON_NO_ROOM_TO_SPILL] = {"no_room_to_spill", false},
	[REASON_NOT_STARTING] = {"not_starting", false},
	[REASON_OFFSET_AHEAD_OF_SLOT] = {"offset_ahead_of_slot", true},
	[REASON_OFFSET_TOPIC_INVALID] = {"offset_topic_invalid", true},
	[REASON_OFFSET_UNREADABLE] = {"offset_unreadable", true},
	[REASON_OLD_SLOT_RETAINED] = {"old_slot_retained", false},
	[REASON_OUTBOX_UPDATED] = {"outbox_updated", false},
	[REASON_PARTITION_TRUNCATED] = {"partition_truncated", false},
	[REASON_PRODUCER_FENCED] = {"producer_fenced", true},
	[REASON_PUBLICATION_MISSING] = {"publication_missing", true},
	[REASON_PUBLISHER_EXITED] = {"publisher_exited", false},
	[REASON_REGISTRY_UNAVAILABLE] = {"registry_unavailable", false},
	[REASON_REPLICA_IDENTITY_MISSING] = {"replica_identity_missing", false},
	[REASON_SCHEMA_REJECTED] = {"schema_rejected", true},
	[REASON_SLOT_AHEAD_OF_OFFSET] = {"slot_ahead_of_offset", true},
	[REASON_SLOT_CONFLICT] = {"slot_conflict", true},
	[REASON_SLOT_INVALIDATED] = {"slot_invalidated", true},
	[REASON_SLOT_MISSING] = {"slot_missing", true},
	[REASON_SNAPSHOT_BLOCKED] = {"snapshot_blocked", false},
	[REASON_SNAPSHOT_FAILED] = {"snapshot_failed", false},
	[REASON_STANDBY] = {"standby", false},
	[REASON_TRANSACTION_FAILED] = {"transaction_failed", false},
	[REASON_TAKEOVER_REFUSED] = {"takeover_refused", true},
	[REASON_UNPUBLISHED_CHANGE] = {"unpublished_change", false},
	[REASON_UPDATE_REQUIRED] = {"update_required", false},
	[REASON_WAITING_FOR_MANAGER] = {"waiting_for_manager", false},
	[REASON_WAITING_FOR_SNAPSHOT] = {"waiting_for_snapshot", false},
	[REASON_WAITING_FOR_STANDBY] = {"waiting_for_standby", false},
	[REASON_WAITING_FOR_TRANSACTION] = {"waiting_for_transaction", false},
	[REASON_WAL_RETENTION] = {"wal_retention", false},
	[REASON_WORKER_ERROR] = {"worker_error", false},
	[REASON_WORKER_KEEPS_DYING] = {"worker_keeps_dying", true},
	[REASON_WORKER_STUCK] = {"worker_stuck", false},
	[REASON_WORKER_TERMINATED] = {"worker_terminated", false},
};

/*
 * The reason given to errreason(). Nothing clears it by itself, so it could outlive its error. That
 * is safe because a worker exits after its first error, and a snapshot reader resets it.
 */
static Reason error_label = REASON_NONE;

const char *
reason_code(Reason reason)
{
	return reasons[reason].code;
}

Reason
reason_from_code(const char *code)
{
	for (size_t i = REASON_NONE + 1; code != NULL && i < lengthof(reasons); i++)
		if (strcmp(code, reasons[i].code) == 0)
			return (Reason) i;
	return REASON_NONE;
}

bool
reason_is_permanent(Reason reason)
{
	return reasons[reason].permanent;
}

int
errreason(Reason reason)
{
	error_label = reason;
	return 0;
}

Reason
reason_of_error(void)
{
	return error_label;
}

static void
copy_clipped(char *destination, const char *text)
{
	int length = text ? pg_mbcliplen(text, (int) strlen(text), DIAGNOSTIC_TEXT_SIZE - 1) : 0;

	if (length > 0)
		memcpy(destination, text, length);
	destination[length] = '\0';
}

void
diagnostic_set(Diagnostic *diagnostic, Reason reason, const char *message, const char *hint)
{
	diagnostic->reason = reason;
	copy_clipped(diagnostic->message, message);
	copy_clipped(diagnostic->hint, hint);
}

/*
 * failover.c
 *		Works out whether a promoted standby would go on with a pipeline.
 *
 * A switchover needs a usable copy of the slot on the standby. A failover also needs the pipeline
 * to have waited for that standby, or Kafka may have commits that the promoted server lacks. The
 * primary and the standby each know only a part of this, and each leaves unknown what it cannot
 * see.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogrecovery.h"
#include "lib/stringinfo.h"
#include "replication/syncrep.h"
#include "replication/walreceiver.h"
#include "utils/guc.h"

#include "catalog/query.h"
#include "common/guc.h"
#include "common/wal.h"
#include "compat.h"
#include "monitor/failover.h"
#include "shmem/dry_run.h"
#include "shmem/slot_state.h"

#define TOOL_HINT "Have a tool such as Patroni copy the slot. "
#define GAP_RISK                                                                                   \
	"A standby that is promoted without the slot stops the pipeline with slot_missing, and "       \
	"changes that are neither delivered nor spooled are a gap."

typedef struct Standby
{
	const char *name;
	bool is_awaited;			/* through synchronized_standby_slots */
	bool is_listed;				/* in synchronous_standby_names */
	TransactionId catalog_xmin; /* the oldest of its logical slots, as its feedback says */
} Standby;

static FailoverReport
for_both(Readiness readiness)
{
	return (FailoverReport){readiness, readiness};
}

/*
 * Returns a list of Standby. It leaves out a client that replays nothing, such as pg_receivewal,
 * because that cannot be promoted.
 */
static List *
connected_standbys(void)
{
	List *rows = catalog_run("SELECT r.application_name, r.sync_priority,"
							 "       s.slot_name, s.catalog_xmin"
							 "  FROM pg_stat_replication r"
							 "  LEFT JOIN pg_replication_slots s ON s.active_pid = r.pid"
							 " WHERE r.state <> 'backup' AND r.replay_lsn IS NOT NULL"
							 "   AND s.slot_type IS DISTINCT FROM 'logical'"
							 " ORDER BY 1");
	List *standbys = NIL;
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		const char *slot_name = row_get_text(row, "slot_name");
		Standby *standby = palloc(sizeof(Standby));

		standby->name = row_get_text(row, "application_name");
		standby->is_listed = row_get_int(row, "sync_priority") > 0;
		standby->is_awaited = slot_name != NULL && compat_standby_slots_include(slot_name);
		standby->catalog_xmin = row_get_xid(row, "catalog_xmin");
		standbys = lappend(standbys, standby);
	}
	return standbys;
}

/*
 * The standby's feedback gives the oldest catalog_xmin of its logical slots. A copy that PostgreSQL
 * has made is usable once that trails the original's. A copy that a tool has made may be a little
 * ahead.
 */
static bool
may_have_copy(const Standby *standby, const SlotState *slot)
{
	return TransactionIdIsValid(standby->catalog_xmin) &&
		   (!slot->failover ||
			TransactionIdPrecedesOrEquals(standby->catalog_xmin, slot->catalog_xmin));
}

/*
 * Whether every synchronous commit must be confirmed by one of the standbys that hold the slot. If
 * not, the other members can confirm a commit that no holder has. Members that are not connected
 * count too, since they may connect at any moment. So do the spare members under FIRST, since one
 * takes the place of another that fails.
 */
static bool
quorum_needs_a_holder(List *holders)
{
	int connected =
		list_length(catalog_run("SELECT FROM pg_stat_replication WHERE sync_priority > 0"));
	int others;
	ListCell *cell;

	if (SyncRepConfig == NULL)
		return false;
	others = Max(SyncRepConfig->nmembers, connected);
	foreach (cell, holders)
		others -= ((Standby *) lfirst(cell))->is_listed;
	return others < SyncRepConfig->num_sync;
}

/* Returns those of the slot's holders that the pipeline waits for before it publishes a commit. */
static List *
awaited_among(List *holders)
{
	bool quorum_counts = quorum_needs_a_holder(holders);
	List *awaited = NIL;
	ListCell *cell;

	foreach (cell, holders)
	{
		Standby *standby = lfirst(cell);

		if (standby->is_awaited || (standby->is_listed && quorum_counts))
			awaited = lappend(awaited, standby);
	}
	return awaited;
}

static char *
names_of(List *standbys)
{
	StringInfoData names;
	ListCell *cell;

	initStringInfo(&names);
	foreach (cell, standbys)
		appendStringInfo(&names, "%s\"%s\"", names.len > 0 ? ", " : "",
						 ((Standby *) lfirst(cell))->name);
	return names.data;
}

static const char *
how_to_copy(const SlotState *slot)
{
	if (slot->failover)
		return "cdc_check() on the standby says why. " GAP_RISK;
	if (COMPAT_HAS_FAILOVER_SLOTS)
		return "Set slot.failover with cdc_alter(), and let the pipeline run. " GAP_RISK;
	return TOOL_HINT GAP_RISK;
}

/*
 * A standby's feedback has one catalog_xmin for all of its slots. It therefore proves that this
 * slot has been copied only if there is no other failover slot.
 */
static bool
is_only_failover_slot(const SlotState *slot)
{
	List *slots = slot_state_list();
	int count = 0;
	ListCell *cell;

	foreach (cell, slots)
		count += ((SlotState *) lfirst(cell))->failover;
	return slot->failover && count == 1;
}

static Readiness
assess_switchover(List *holders, const SlotState *slot)
{
	if (holders == NIL)
		return (Readiness){UNSAFE, "no standby reports a usable copy of the slot",
						   how_to_copy(slot)};
	if (!is_only_failover_slot(slot))
		return (Readiness){UNCERTAIN, psprintf("logical slots are kept by %s", names_of(holders)),
						   "cdc_check() on the standby says whether this pipeline's is one."};
	return (Readiness){SAFE, psprintf("the slot is kept by %s", names_of(holders)),
					   "Promote no other standby. cdc_check() on this one checks its settings."};
}

static Readiness
assess_failover(List *awaited_holders, Readiness switchover)
{
	if (switchover.safety == UNSAFE)
		return switchover;
	if (awaited_holders == NIL)
		return (Readiness){
			UNSAFE, "Kafka may get commits that no standby with the slot has",
			psprintf(
				"List the standby in synchronous_standby_names%s. A quorum must not be "
				"possible without it. Otherwise a failover can take back what has been published.",
				COMPAT_HAS_FAILOVER_SLOTS ? ", or its slot in synchronized_standby_slots" : "")};
	return (Readiness){
		switchover.safety,
		psprintf("%s, and the pipeline waits for %s", switchover.detail, names_of(awaited_holders)),
		switchover.hint};
}

static FailoverReport
report_on_primary(const Options *options, const SlotState *slot)
{
	List *standbys = connected_standbys();
	List *holders = NIL;
	Readiness switchover;
	ListCell *cell;

	if (standbys == NIL)
		return for_both(options->slot_failover
							? (Readiness){UNSAFE,
										  "slot.failover is on, but no standby is connected",
										  "Start the standby, or turn the option off."}
							: (Readiness){SAFE, "no standby is connected"});
	if (slot == NULL || slot->invalidated)
		return for_both((Readiness){UNSAFE, "the pipeline has no usable slot to copy",
									"Follow the hint of cdc_status() first."});

	foreach (cell, standbys)
		if (may_have_copy(lfirst(cell), slot))
			holders = lappend(holders, lfirst(cell));
	switchover = assess_switchover(holders, slot);
	return (FailoverReport){switchover, assess_failover(awaited_among(holders), switchover)};
}

static bool
syncs_slots(void)
{
	const char *value = GetConfigOption("sync_replication_slots", true, false);

	return value != NULL && strcmp(value, "on") == 0;
}

static const char *
how_to_get_copy(const Options *options)
{
	if (!COMPAT_HAS_FAILOVER_SLOTS)
		return TOOL_HINT GAP_RISK;
	if (!options->slot_failover)
		return "Set slot.failover with cdc_alter() on the primary. " GAP_RISK;
	return "This server needs sync_replication_slots and hot_standby_feedback on, a "
		   "primary_slot_name, and a dbname in primary_conninfo. Its log says what is "
		   "amiss. " GAP_RISK;
}

/*
 * Whether pg_wal has no segment as old as the position, on any timeline. That happens when a tool
 * copies a slot that is older than the standby's base backup.
 */
static bool
lacks_wal_from(XLogRecPtr lsn)
{
	char segment[MAXFNAMELEN];

	XLogFileName(segment, 0, lsn / wal_segment_size, wal_segment_size);
	return catalog_run("SELECT FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{24}$'"
					   "   AND substr(name, 9) <= substr($1, 9) COLLATE \"C\" LIMIT 1",
					   segment) == NIL;
}

/*
 * On a standby: whether its copy of the slot, which is NULL if it has none, could be decoded from.
 */
static Readiness
assess_copy(const Options *options, const SlotState *slot)
{
	if (slot == NULL)
		return (Readiness){UNSAFE, "this standby has no copy of the slot",
						   how_to_get_copy(options)};
	if (slot->invalidated)
		return (Readiness){UNSAFE, "this standby's copy of the slot has been invalidated",
						   "Check hot_standby_feedback and max_slot_wal_keep_size here, and have "
						   "the slot copied again."};
	if (slot->temporary)
		return (Readiness){UNSAFE, "this standby's copy of the slot is not ready yet",
						   "It is once the primary's slot has moved on, which needs the pipeline "
						   "running. To hurry that, SELECT pg_log_standby_snapshot() there."};
	if (slot->failover && !slot->synced && syncs_slots())
		return (Readiness){
			UNSAFE, "this standby's slot is not PostgreSQL's copy, and keeps that from being made",
			psprintf(
				"A former primary has its old slot. SELECT pg_drop_replication_slot('%s') here.",
				NameStr(slot->name))};
	if (!XLogRecPtrIsInvalid(slot->restart_lsn) && lacks_wal_from(slot->restart_lsn))
		return (Readiness){UNSAFE, "this standby lacks WAL that its copy of the slot needs",
						   "Wait until restart_lsn on the primary has moved. Then drop the copy "
						   "here, and have the slot copied again."};
	if (slot->confirmed_flush > wal_flushed_end())
		return (Readiness){UNSAFE, "this standby's copy of the slot is ahead of its WAL",
						   "Let the standby catch up."};
	if (!hot_standby_feedback)
		return (Readiness){UNSAFE,
						   "vacuum on the primary can spoil this standby's copy of the slot",
						   "Turn hot_standby_feedback on here."};
	return (Readiness){SAFE, psprintf("this standby has a copy of the slot, at %X/%X",
									  LSN_FORMAT_ARGS(slot->confirmed_flush))};
}

/* On a standby: whether its settings would also let the pipeline run once it is the primary. */
static Readiness
assess_settings(Readiness copy)
{
	if (copy.safety != SAFE)
		return copy;
	if (!pipelines_enabled)
		return (Readiness){UNSAFE, "outbox_cdc.enabled is off on this standby",
						   "Turn it on. Pipelines do not run on a standby in any case."};
	if (dry_run_is_on())
		return (Readiness){UNSAFE, "outbox_cdc.dry_run is on on this standby",
						   "Turn it off. Once promoted, the standby would drop the slot."};
	if (compat_standby_slots_include(PrimarySlotName))
		return (Readiness){
			UNSAFE, "once promoted, this standby would wait for its own slot",
			psprintf("Take \"%s\" out of synchronized_standby_slots here.", PrimarySlotName)};
	return copy;
}

static FailoverReport
report_on_standby(const Options *options, const SlotState *slot)
{
	Readiness copy = assess_settings(assess_copy(options, slot));
	FailoverReport report = for_both(copy);

	if (copy.safety != SAFE)
		return report;
	if (!WalRcvStreaming())
		report.switchover =
			(Readiness){UNSAFE, psprintf("%s, but is not streaming", copy.detail),
						"Unless the primary was shut down cleanly while it was connected, it "
						"may lack commits that Kafka has."};
	report.failover =
		(Readiness){UNCERTAIN, copy.detail,
					"cdc_check() on the primary says whether the pipeline waits for it."};
	return report;
}

FailoverReport
failover_report(const Pipeline *pipeline, const Options *options)
{
	SlotState state;
	const SlotState *slot = slot_state_read_ours(pipeline->slot_name, &state) ? &state : NULL;

	if (XLogRecPtrIsInvalid(pipeline->start_lsn) || pipeline->goal == GOAL_FINISHED)
		return for_both((Readiness){SAFE, "the pipeline has no slot to lose"});
	return RecoveryInProgress() ? report_on_standby(options, slot)
								: report_on_primary(options, slot);
}

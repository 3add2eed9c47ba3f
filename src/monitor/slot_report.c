/*
 * slot_report.c
 *		Judges a replication slot, whoever it belongs to.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/autovacuum.h"

#include "monitor/report.h"

#define COPY_ADVICE                                                                                \
	"This standby has only a copy of the pipeline's slot. See cdc_status() on the primary, "       \
	"and cdc_check() here."

static const char *
blocker_advice(const Blocker *blocker)
{
	return psprintf("The slot is held back by %s. %s", blocker->description, blocker->remedy);
}

static const char *
drop_command(const SlotReport *report)
{
	return psprintf("SELECT pg_drop_replication_slot('%s')", NameStr(report->slot.name));
}

/* The pipeline's functions cannot run on a standby, and its own slot may be well. */
static const char *
copy_advice(const SlotReport *report)
{
	if (report->pipeline_name == NULL || !RecoveryInProgress())
		return NULL;
	if (report->slot.synced)
		return COPY_ADVICE;
	return psprintf(COPY_ADVICE " If nothing advances it, as on a former primary: %s.",
					drop_command(report));
}

static const char *
loss_advice(const SlotReport *report)
{
	if (copy_advice(report) != NULL)
		return copy_advice(report);
	if (report->pipeline_name != NULL)
		return slot_lost_hint(report->pipeline_name);
	return psprintf("It is of no more use: %s.", drop_command(report));
}

static const char *
retention_advice(const SlotReport *report)
{
	const Retention *retention = &report->retention;

	if (copy_advice(report) != NULL)
		return copy_advice(report);
	if (report->blocker != NULL && retention->lag_bytes < retention->retained_bytes / 2)
		return blocker_advice(report->blocker);
	if (report->pipeline_name != NULL)
		return retention_hint(report->pipeline_name);
	return psprintf("Get its consumer going again. If there is none any more: %s.",
					drop_command(report));
}

static bool
lacks_room_to_spill(const SlotState *slot)
{
	bool lacks = false;

	LWLockAcquire(shared->lock, LW_SHARED);
	for_each_shared_pipeline (entry)
		if (entry->database == slot->database &&
			strcmp(NameStr(entry->slot_name), NameStr(slot->name)) == 0)
			lacks = entry->guard.shortage.work_mem != 0;
	LWLockRelease(shared->lock);
	return lacks;
}

static const char *
edge_advice(const SlotReport *report)
{
	const Retention *retention = &report->retention;

	if (lacks_room_to_spill(&report->slot))
		return retention_spill_hint(report->pipeline_name, NameStr(report->slot.name));
	return psprintf("%s More disk space also lets writes in again.",
					disk_amount_matters(retention->retained_bytes + retention->spill_bytes)
						? retention_advice(report)
						: "cdc_slots() shows what each slot retains, and what to do about it.");
}

static void
judge(SlotReport *report)
{
	const Retention *retention = &report->retention;
	const SlotState *slot = &report->slot;
	Verdict *verdict = &report->verdict;

	if (slot->invalidated)
		verdict_add(verdict,
					(Verdict){HEALTH_CRITICAL, reason_code(REASON_SLOT_INVALIDATED),
							  slot_lost_message(NameStr(slot->name), REASON_SLOT_INVALIDATED),
							  loss_advice(report)});

	/* Every pipeline reports this, since the database of each is affected. */
	if (report->pipeline_name != NULL && disk_refuses_writes())
		verdict_add(
			verdict,
			(Verdict){HEALTH_CRITICAL, reason_code(REASON_WAL_RETENTION),
					  psprintf("every database refuses writes, because the disk is nearly full: %s",
							   disk_describe_edge()),
					  edge_advice(report)});
	else if (retention->health != HEALTH_OK)
		verdict_add(verdict, (Verdict){retention->health, reason_code(REASON_WAL_RETENTION),
									   psprintf("the slot %s", retention->complaint),
									   retention_advice(report)});
	if (retention->catalog_xmin_age > autovacuum_freeze_max_age)
		verdict_add(
			verdict,
			(Verdict){HEALTH_WARNING, reason_code(REASON_CATALOG_XMIN_AGE),
					  psprintf("the slot has kept vacuum from the system catalogs for " INT64_FORMAT
							   " transactions",
							   retention->catalog_xmin_age),
					  report->blocker ? blocker_advice(report->blocker)
									  : retention_advice(report)});
	if (slot->being_created && report->blocker != NULL && report->blocker->is_old)
		verdict_add(verdict, (Verdict){HEALTH_WARNING, reason_code(REASON_WAITING_FOR_TRANSACTION),
									   "the slot cannot be created until older transactions end",
									   blocker_advice(report->blocker)});
}

SlotReport *
slot_report_for(const SlotState *slot, const char *pipeline_name, const WalLimits *limits)
{
	SlotReport *report = palloc0(sizeof(SlotReport));

	report->slot = *slot;
	report->pipeline_name = pipeline_name;
	report->retention = retention_of(slot, limits);
	report->spill_bytes = report->retention.spill_bytes;
	report->blocker = blocker_of(slot, &report->retention);
	judge(report);
	return report;
}

/* Shared memory knows the pipelines of other databases too. */
static const char *
find_owner(const SlotState *slot, WalLimits *limits)
{
	const char *name = NULL;

	*limits = (WalLimits){.warn_size = DEFAULT_WARN_SIZE};
	LWLockAcquire(shared->lock, LW_SHARED);
	for_each_shared_pipeline (entry)
		if (OidIsValid(entry->database) && slot_state_belongs_to(slot, entry->database) &&
			strcmp(NameStr(entry->slot_name), NameStr(slot->name)) == 0)
		{
			name = pstrdup(NameStr(entry->name));
			*limits = entry->guard.limits;
		}
	LWLockRelease(shared->lock);
	return name;
}

/* A standby runs no manager to fill shared memory, so it knows only this database's pipelines. */
static const char *
find_owner_of_copy(const SlotState *slot, List *pipelines, WalLimits *limits)
{
	ListCell *cell;

	foreach (cell, pipelines)
	{
		const Pipeline *pipeline = lfirst(cell);

		if (slot_state_belongs_to(slot, MyDatabaseId) &&
			strcmp(pipeline->slot_name, NameStr(slot->name)) == 0)
		{
			*limits = pipeline->wal;
			return pipeline->name;
		}
	}
	return NULL;
}

List *
slot_report_list(void)
{
	List *slots = slot_state_list();
	List *replicated = RecoveryInProgress() ? pipeline_list() : NIL;
	List *reports = NIL;
	ListCell *cell;

	foreach (cell, slots)
	{
		WalLimits limits;
		const char *owner = find_owner(lfirst(cell), &limits);

		if (owner == NULL)
			owner = find_owner_of_copy(lfirst(cell), replicated, &limits);
		reports = lappend(reports, slot_report_for(lfirst(cell), owner, &limits));
	}
	return reports;
}

/*
 * slot_report.c
 *		Finds the problems of a replication slot, and what to do about them.
 *
 * cdc_slots() reports on every slot in the cluster, because a slot that is not ours fills the disk
 * just as well. A pipeline's report includes the problems of its slot.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/autovacuum.h"
#include "utils/backend_status.h"

#include "catalog/pipeline.h"
#include "catalog/query.h"
#include "monitor/slot_report.h"
#include "shmem/disk.h"
#include "shmem/shared.h"

/* A younger transaction is named only once it holds back a whole WAL segment. */
#define OLD_AFTER "5 s"

/* The oldest transaction that has written, among those that were open $1 microseconds ago. */
#define OLDEST_WRITER                                                                              \
	"SELECT pid, clock_timestamp() - since > '" OLD_AFTER "' AS is_old,"                           \
	"       format('%s in database %I, open for %s', what, database,"                              \
	"              date_trunc('second', clock_timestamp() - since)) AS description, remedy"        \
	"  FROM (SELECT pid, backend_xid AS xid, xact_start AS since, datname AS database,"            \
	"               format('transaction %s of process %s', backend_xid, pid) AS what,"             \
	"               format('End it, or run SELECT pg_terminate_backend(%s).', pid) AS remedy"      \
	"          FROM pg_stat_activity WHERE backend_xid IS NOT NULL"                                \
	"        UNION ALL"                                                                            \
	"        SELECT NULL, transaction, prepared, database, format('prepared transaction %L', "     \
	"gid),"                                                                                        \
	"               format('In that database, run COMMIT PREPARED %1$L or ROLLBACK PREPARED "      \
	"%1$L.',"                                                                                      \
	"                      gid)"                                                                   \
	"          FROM pg_prepared_xacts) writer"                                                     \
	" WHERE since <= clock_timestamp() - $1::float8 * interval '1 microsecond'"                    \
	" ORDER BY age(xid) DESC LIMIT 1"

#define COPY_ADVICE                                                                                \
	"This standby has only a copy of the pipeline's slot. See cdc_status() on the primary, "       \
	"and cdc_check() here."

/*
 * Returns the open transaction that holds the slot back, or NULL if there is none worth naming.
 *
 * A logical slot keeps the WAL of every transaction, in any database, that has written and was open
 * at the slot's confirmed position. A slot that is being created waits for all such transactions.
 * The oldest of them is the one to name.
 */
static Blocker *
blocker_of(const SlotState *slot, const Retention *retention)
{
	bool pins_segment = retention->retained_bytes - retention->lag_bytes >= wal_segment_size;
	Blocker *blocker;
	List *rows;
	const CatalogRow *row;

	if (!OidIsValid(slot->database) || slot->invalidated || RecoveryInProgress())
		return NULL;

	/*
	 * Without this, a transaction would go on seeing the sessions as they were when it first
	 * looked.
	 */
	pgstat_clear_backend_activity_snapshot();
	rows = catalog_run(OLDEST_WRITER, psprintf(INT64_FORMAT, Max(retention->lag_time, 0)));
	if (rows == NIL)
		return NULL;

	row = linitial(rows);
	blocker = palloc(sizeof(Blocker));
	*blocker = (Blocker){(int) row_get_int(row, "pid"), row_get_bool(row, "is_old"),
						 row_get_text(row, "description"), row_get_text(row, "remedy")};
	return slot->being_created || blocker->is_old || pins_segment ? blocker : NULL;
}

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

/*
 * Returns the advice for a standby's copy of a pipeline's slot, or NULL for any other slot. The
 * usual advice does not fit a copy: the functions that it names cannot run on a standby, and the
 * original slot may be well.
 */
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

/* An open transaction is to blame if the slot has confirmed most of the WAL that it retains. */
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

/* Whether the slot's worker has given up on a transaction whose spill files would not fit. */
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

void
slot_report_add_full_disk(ProblemList *problems, const SlotReport *report)
{
	const char *hint = "cdc_slots() shows what each slot retains, and what to do about it.";

	if (report != NULL && lacks_room_to_spill(&report->slot))
		hint = retention_spill_hint(report->pipeline_name, NameStr(report->slot.name));
	else if (report != NULL)
	{
		if (disk_amount_matters(report->retention.retained_bytes + report->retention.spill_bytes))
			hint = retention_advice(report);
		hint = psprintf("%s More disk space also lets writes in again.", hint);
	}
	health_add(problems, HEALTH_CRITICAL, REASON_WAL_RETENTION,
			   psprintf("every database refuses writes, because the disk is nearly full: %s",
						disk_describe_edge()),
			   hint);
}

static void
find_problems(SlotReport *report)
{
	const Retention *retention = &report->retention;
	const SlotState *slot = &report->slot;
	ProblemList *problems = &report->problems;

	if (slot->invalidated)
		health_add(problems, HEALTH_CRITICAL, REASON_SLOT_INVALIDATED,
				   slot_lost_message(NameStr(slot->name), REASON_SLOT_INVALIDATED),
				   loss_advice(report));

	/*
	 * Every pipeline reports a full disk, whichever has filled it, since its database is affected.
	 */
	if (report->pipeline_name != NULL && disk_refuses_writes())
		slot_report_add_full_disk(problems, report);
	else if (retention->health != HEALTH_OK)
		health_add(problems, retention->health, REASON_WAL_RETENTION,
				   psprintf("the slot %s", retention->complaint), retention_advice(report));
	if (retention->catalog_xmin_age > autovacuum_freeze_max_age)
		health_add(problems, HEALTH_WARNING, REASON_CATALOG_XMIN_AGE,
				   psprintf("the slot has kept vacuum from the system catalogs for " INT64_FORMAT
							" transactions",
							retention->catalog_xmin_age),
				   report->blocker ? blocker_advice(report->blocker) : retention_advice(report));
	if (slot->being_created && report->blocker != NULL && report->blocker->is_old)
		health_add(problems, HEALTH_WARNING, REASON_WAITING_FOR_TRANSACTION,
				   "the slot cannot be created until older transactions end",
				   blocker_advice(report->blocker));
}

SlotReport *
slot_report_for(const SlotState *slot, const char *pipeline_name, const WalLimits *limits)
{
	SlotReport *report = palloc0(sizeof(SlotReport));

	report->slot = *slot;
	report->pipeline_name = pipeline_name;
	report->retention = retention_of(slot, limits);
	report->blocker = blocker_of(slot, &report->retention);
	find_problems(report);
	return report;
}

/*
 * Returns the name of the pipeline that owns a slot, or NULL, and sets the limits that apply to the
 * slot. It looks in shared memory, which knows the pipelines of other databases too.
 */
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

/*
 * Does the same on a standby, which runs no manager to fill shared memory. Only the pipelines of
 * this database can be found there, in the catalog.
 */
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

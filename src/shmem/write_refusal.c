/*
 * write_refusal.c
 *		The errors that a write meets at the edge of the disk, and under wal.limit.action =
 *read_only.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/guc.h"
#include "shmem/write_refusal.h"

bool
write_refusal_applies_at_edge(void)
{
	if (!disk_guard_enabled || !disk_is_at_edge())
		return false;

	/* Writes must come back even if the launcher does not. */
	disk_survey_if_overdue();
	return disk_is_at_edge();
}

void
write_refusal_report_edge(int level)
{
	const char *description = disk_describe_edge();

	pg_atomic_write_u64(&shared->disk.refused_at, instant_now());
	ereport(level, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg("cannot write while what pipelines retain is about to fill the disk"),
			errdetail("Only %s.", description),
			errhint("Writes resume when the pipelines catch up; cdc_status() and cdc_slots() show "
					"what holds them. To make room, a superuser can write after SET "
					"outbox_cdc.disk_guard = off."),
			errhidestmt(true));
}

void
write_refusal_raise_at_edge(void)
{
	if (write_refusal_applies_at_edge())
		write_refusal_report_edge(ERROR);
}

void
write_refusal_raise(void)
{
	write_refusal_raise_at_edge();
	write_refusal_raise_over_limit();
}

void
write_refusal_raise_over_limit(void)
{
	NameData name = {""};

	/* The outer user, so that no application passes through a SECURITY DEFINER function. */
	if (superuser_arg(GetOuterUserId()))
		return;

	LWLockAcquire(shared->lock, LW_SHARED);
	for_each_shared_pipeline (entry)
		if (entry->database == MyDatabaseId && guard_refuses_writes(&entry->guard))
			name = entry->name;
	LWLockRelease(shared->lock);

	if (NameStr(name)[0] != '\0')
		ereport(
			ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg("cannot write while pipeline \"%s\" retains more WAL than its wal.limit.size",
				   NameStr(name)),
			errdetail("Its wal.limit.action is read_only."),
			errhint("Writes resume when the pipeline catches up; cdc_status() shows what holds "
					"it. A superuser can raise the limit with cdc_alter()."),
			errhidestmt(true));
}

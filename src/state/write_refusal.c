/*
 * write_refusal.c
 *		The error that a write meets under wal.limit.action = read_only.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "state/write_refusal.h"

void
write_refusal_raise(void)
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

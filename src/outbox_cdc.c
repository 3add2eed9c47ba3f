/*
 * outbox_cdc.c
 *		The library's entry point.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "catalog/xact_callback.h"
#include "common/guc.h"
#include "control/launcher.h"
#include "hooks/hooks.h"
#include "options/mask_rule.h"
#include "shmem/dry_run.h"
#include "shmem/shared.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	/* The output plugin works without any of this, so the library can also be loaded on demand. */
	if (!process_shared_preload_libraries_in_progress)
		return;

	shared_install();
	dry_run_install();
	guc_install();
	salt_log_install();

	/*
	 * PostgreSQL calls transaction callbacks in the reverse of this order. At a commit, the hooks
	 * may wait for a worker to exit. They must do so before the other callback has every worker
	 * hold back its records until the commit is over.
	 */
	xact_callback_install();
	hooks_install();

	/* The postmaster would run our workers during pg_upgrade too, on a half-made catalog. */
	if (!IsBinaryUpgrade)
		launcher_install();
}

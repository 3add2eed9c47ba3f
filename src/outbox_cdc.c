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
#include "hooks/ddl_hooks.h"
#include "hooks/dumps.h"
#include "hooks/extension_drop.h"
#include "hooks/key_guard.h"
#include "hooks/publication_guard.h"
#include "hooks/read_only.h"
#include "hooks/restores.h"
#include "shmem/shared.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	/* The output plugin works without any of this. */
	if (!process_shared_preload_libraries_in_progress)
		return;

	server_settings_install();
	shared_install();
	announce_install();
	ddl_hooks_install();
	read_only_install();
	key_guard_install();

	/*
	 * pg_upgrade must copy every object as it is. The postmaster would run workers during it too,
	 * on a half-made catalog.
	 */
	if (IsBinaryUpgrade)
		return;
	publication_guard_install();
	dumps_install();
	restores_install();
	extension_drop_install();
	launcher_install();
}

/*
 * outbox_cdc.c
 *		The library's entry point.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "config/server_settings.h"
#include "control/ddl_hooks.h"
#include "control/dumps.h"
#include "control/extension_drop.h"
#include "control/key_guard.h"
#include "control/launcher.h"
#include "control/publication_guard.h"
#include "control/read_only.h"
#include "control/restores.h"
#include "state/announce.h"
#include "state/shared.h"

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

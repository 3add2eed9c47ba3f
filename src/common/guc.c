/*
 * guc.c
 *		The outbox_cdc.* settings of postgresql.conf.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "common/guc.h"

#define DISK_GUARD_SETTING "outbox_cdc.disk_guard"

bool pipelines_enabled = true;
bool disk_guard_enabled = true;
bool fast_replay_enabled = true;
int max_pipelines = 64;
int max_counted_tables = 4096;

static bool installed = false;

void
guc_install(void)
{
	DefineCustomBoolVariable("outbox_cdc.enabled", "Lets pipelines run.",
							 "Turn it off on a copy of a server, before starting the copy.",
							 &pipelines_enabled, pipelines_enabled, PGC_SIGHUP, 0, NULL, NULL,
							 NULL);
	DefineCustomBoolVariable(
		DISK_GUARD_SETTING, "Refuses writes when what pipelines retain is about to fill the disk.",
		"Turn it off in a session that must write in order to make room.", &disk_guard_enabled,
		disk_guard_enabled, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("outbox_cdc.max_pipelines",
							"Sets the maximum number of pipelines in all databases together.", NULL,
							&max_pipelines, max_pipelines, 1, 4096, PGC_POSTMASTER, 0, NULL, NULL,
							NULL);
	DefineCustomIntVariable("outbox_cdc.max_counted_tables",
							"Sets the number of tables for which cdc_metrics() keeps counters.",
							"Further tables are published all the same.", &max_counted_tables,
							max_counted_tables, 0, 1000000, PGC_POSTMASTER, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"outbox_cdc.fast_replay", "Lets workers replay small transactions themselves.",
		"This is for developers. The records are the same with it off.", &fast_replay_enabled,
		fast_replay_enabled, PGC_SIGHUP, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	MarkGUCPrefixReserved("outbox_cdc");
	installed = true;
}

/* The plugin also works without being preloaded, and then the setting does not exist. */
void
guc_suspend_disk_guard(void)
{
	if (installed)
		(void) set_config_option(DISK_GUARD_SETTING, "off", PGC_SUSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);
}

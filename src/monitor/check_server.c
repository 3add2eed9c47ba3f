/*
 * check_server.c
 *		cdc_check()'s rows about the server's settings.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "utils/guc.h"

#include "monitor/capacity.h"
#include "monitor/check.h"
#include "shmem/process.h"
#include "shmem/retention.h"
#include "shmem/shared.h"

static void
check_capacity(ResultRows *result)
{
	Demand demand = capacity_demand();
	bool workers_ok = demand.workers + 1 <= max_worker_processes;
	bool slots_ok = demand.slots <= max_replication_slots;

	check_add(result, "max_worker_processes", workers_ok,
			  psprintf("%d of %d are needed: 1 launcher, %d for databases, %d for pipelines, 1 to "
					   "read snapshots and %d for others; parallel queries share the rest",
					   demand.workers + 1, max_worker_processes, demand.databases, demand.pipelines,
					   demand.workers - 1 - demand.databases - demand.pipelines),
			  workers_ok ? NULL : NO_FREE_WORKER_HINT);
	check_add(result, "max_replication_slots", slots_ok,
			  psprintf("%d of %d are needed", demand.slots, max_replication_slots),
			  slots_ok ? NULL : NO_FREE_SLOT_HINT);
}

static void
check_wal_limits(ResultRows *result, const WalLimits *limits)
{
	int64 server_limit = (int64) max_slot_wal_keep_size_mb * 1024 * 1024;
	bool guarded = limits->limit_size != NO_SIZE && limits->action != LIMIT_WARN;
	const char *item = "max_slot_wal_keep_size";
	Volume disk = disk_measure().wal;

	if (server_limit < 0 && guarded)
		check_add(result, item, true, "unlimited, but wal.limit.size limits the slot", NULL);
	else if (server_limit < 0 && disk.is_known &&
			 pg_atomic_read_u32(&shared->disk.guard_is_off) == 0)
		check_add(result, item, true,
				  psprintf("unlimited, so the disk guard limits the slot: after %s more, every "
						   "database refuses writes",
						   pretty_size(Max(disk.room - disk.reserve, 0))),
				  "To give up the stream rather than the writes, set wal.limit.size with "
				  "wal.limit.action = release_slot.");
	else if (server_limit < 0)
		check_add(result, item, false,
				  psprintf("unlimited, and %s, so the slot can fill the disk and stop the server",
						   disk.is_known ? "outbox_cdc.disk_guard is off"
										 : "the file system does not tell its free space"),
				  "Turn outbox_cdc.disk_guard on, or set wal.limit.size with a wal.limit.action.");
	else if (guarded && limits->action == LIMIT_READ_ONLY && limits->limit_size >= server_limit)
		check_add(result, item, false,
				  psprintf("%s, so the slot would be invalidated before writes are refused",
						   pretty_size(server_limit)),
				  "Set wal.limit.size well below it.");
	else
		check_add(result, item, true,
				  psprintf("%s, past which the slot is invalidated", pretty_size(server_limit)),
				  NULL);
}

/* These settings exist only in some releases. */
static void
check_newer_settings(ResultRows *result)
{
	const char *plugins = GetConfigOption("output_plugin_libraries", true, false);
	const char *idle_timeout = GetConfigOption("idle_replication_slot_timeout", true, false);

	if (plugins != NULL && strstr(plugins, PLUGIN_NAME) == NULL)
		check_add(result, "output_plugin_libraries", true,
				  "lacks outbox_cdc, which workers do not mind",
				  psprintf("SQL's slot functions, pg_recvlogical and pg_upgrade need: ALTER SYSTEM "
						   "SET output_plugin_libraries = %s%s" PLUGIN_NAME ".",
						   plugins, plugins[0] ? ", " : ""));
	else if (plugins != NULL)
		check_add(result, "output_plugin_libraries", true, "lists outbox_cdc", NULL);

	if (idle_timeout != NULL && strcmp(idle_timeout, "0") != 0)
		check_add(result, "idle_replication_slot_timeout", true, psprintf("%s s", idle_timeout),
				  "A pipeline that is paused or failed for that long loses its slot.");
}

void
check_server(ResultRows *result, const Pipeline *pipeline)
{
	bool logical = wal_level >= WAL_LEVEL_LOGICAL;

	check_add(result, "wal_level", logical, GetConfigOption("wal_level", false, false),
			  logical ? NULL : WAL_LEVEL_HINT);
	check_capacity(result);
	check_wal_limits(result, &pipeline->wal);
	check_newer_settings(result);
}

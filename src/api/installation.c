/*
 * installation.c
 *		What the install and update scripts check before they create a table.
 */
#include "postgres.h"

#include "catalog/all_tables.h"
#include "catalog/query.h"
#include "compat.h"
#include "shmem/slot_state.h"

SQL_FUNCTION(cdc_check_consumers);

/* Whether the consumer of such a slot leaves our tables out cannot be seen from here. */
static void
warn_of_other_plugins(void)
{
	List *slots = slot_state_list();
	ListCell *cell;

	foreach (cell, slots)
	{
		const SlotState *slot = lfirst(cell);
		const char *plugin = NameStr(slot->plugin);

		if (slot->database == MyDatabaseId && strcmp(plugin, "pgoutput") != 0 &&
			strcmp(plugin, PLUGIN_NAME) != 0)
			ereport(WARNING,
					errmsg("replication slot \"%s\" may be sent the tables of outbox_cdc",
						   NameStr(slot->name)),
					errdetail("Its plugin, %s, is not bound by publications.", plugin),
					errhint("Have its consumer leave out the schema " CATALOG_SCHEMA
							", as schema.exclude.list does in Debezium."));
	}
}

Datum
cdc_check_consumers(PG_FUNCTION_ARGS)
{
	all_tables_require_ours_unpublished();
	warn_of_other_plugins();
	PG_RETURN_VOID();
}

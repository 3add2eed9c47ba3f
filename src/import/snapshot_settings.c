/*
 * snapshot_settings.c
 *		Debezium's snapshot.* settings, of which some matter only if rows are to be sent.
 */
#include "postgres.h"

#include "catalog/publication.h"
#include "common/pattern.h"
#include "common/prepared_text.h"
#include "import/stages.h"
#include "options/name_list.h"

#define FLAG_PREFIX "snapshot.mode.configuration.based."

static bool
flag_is_set(const Import *import, const char *flag)
{
	Entry *entry = import_find(import, HELD_BY_CONNECTOR, psprintf(FLAG_PREFIX "%s", flag));

	entry_judge(entry, FATE_APPLIED, "It decides snapshot.mode.");
	return entry_is(entry, "true");
}

static const char *
our_mode(const Import *import, const Entry *mode)
{
	const char *renamed = renamed_snapshot_mode(mode->value);
	bool sends_rows;

	if (renamed != NULL)
		return renamed;
	if (!entry_is(mode, "configuration_based"))
		return mode->value;
	sends_rows = flag_is_set(import, "snapshot.data");
	if (flag_is_set(import, "start.stream"))
		return sends_rows ? "always" : "no_data";
	return sends_rows ? "initial_only" : mode->value;
}

static void
read_mode(Import *import)
{
	Entry *mode = import_find(import, HELD_BY_CONNECTOR, SNAPSHOT_MODE_OPTION);

	if (mode != NULL &&
		entry_apply(mode, &import->settings, SNAPSHOT_MODE_OPTION, our_mode(import, mode)))
		mode->detail = psprintf("As %s=%s.%s", SNAPSHOT_MODE_OPTION, our_mode(import, mode),
								import->take_over ? " A takeover needs no first snapshot." : "");
	if (import_options(import)->shadow_prefix != NULL)
	{
		settings_put(&import->settings, SNAPSHOT_MODE_OPTION, "no_data");
		entry_judge(mode, FATE_NOT_NEEDED, "A shadow run takes no snapshot.");
	}
}

/* Partitions have their root's mode, so one of them that is listed speaks for all. */
static bool
has_listed_part(const char *list, Oid table)
{
	List *members = lcons_oid(table, table_parts(table));
	ListCell *cell;

	foreach (cell, members)
		if (name_is_listed(list, plain_table_name(lfirst_oid(cell))))
			return true;
	return false;
}

static void
read_table_list(Import *import, Entry *list)
{
	const char *problem = pattern_check(pattern_create_list(list->value, true));
	const char *names = prepared_text_copy(list->value);
	ListCell *cell;

	entry_judge(list, problem ? FATE_REFUSED : FATE_APPLIED,
				problem ? problem : "The other tables have snapshot.mode=no_data.");
	foreach (cell, import->tables)
	{
		TablePlan *plan = lfirst(cell);

		if (problem == NULL && !has_listed_part(names, plan->table))
			settings_put(&plan->settings, SNAPSHOT_MODE_OPTION, "no_data");
	}
}

static void
judge_setting(Import *import, Entry *entry, bool sends_rows)
{
	bool is_custom_query =
		strcmp(entry->name, "snapshot.query.mode") == 0 && !entry_is(entry, "select_all");

	if (strcmp(entry->name, "snapshot.include.collection.list") == 0)
		read_table_list(import, entry);
	else if (is_custom_query || starts_with(entry->name, "snapshot.select.statement."))
		entry_judge(entry, sends_rows ? FATE_REFUSED : FATE_UNSUPPORTED,
					"Snapshots read whole tables. Import with snapshot.mode=no_data in options, "
					"and give cdc_snapshot() a condition.");
	else if (name_is_among(entry->name, "snapshot.* incremental.snapshot.* legacy.snapshot.* "
										"read.only"))
		entry_judge(entry, FATE_NOT_NEEDED,
					"Snapshots are read in chunks beside the stream, and need no tuning for that.");
}

void
import_snapshot_settings(Import *import)
{
	List *entries = import_find_all(import, HELD_BY_CONNECTOR, "");
	int mode;
	ListCell *cell;

	read_mode(import);
	mode = import_options(import)->snapshot_mode;
	foreach (cell, entries)
	{
		Entry *entry = lfirst(cell);

		if (entry->fate == FATE_OPEN && entry->value[0] != '\0')
			judge_setting(import, entry,
						  mode == SNAPSHOT_MODE_ALWAYS ||
							  (mode != SNAPSHOT_MODE_NO_DATA && !import->take_over));
	}
}

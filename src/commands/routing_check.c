/*
 * routing_check.c
 *		Prepares tables' routing as the worker would, so that its errors reach the caller.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "commands/routing_check.h"
#include "common/oid_list.h"
#include "options/name_list.h"
#include "plugin/relation_cache.h"
#include "route/topic_claims.h"

bool
option_affects_routing(const char *name)
{
	static const char *const prefixes[] = {
		"topic",	"table.include", "table.exclude", "table.ignore", "offset.topic",
		"provide.", "heartbeat.",	 "schema.",		  "publish.",	  DEFAULTS_OPTION};
	const OptionDefinition *option = option_try_lookup(name);

	for (size_t i = 0; i < lengthof(prefixes); i++)
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return option != NULL && option->scope == SCOPE_TABLE && !option_is_for_outboxes(name) &&
		   strstr(name, "snapshot.") == NULL;
}

/*
 * What the pipeline remembers is left out. If that cannot be obeyed the option has to be changed
 * before cdc_unhide() can help, so it must not be a reason to refuse the change.
 */
static void
prepare_routing(const Capture *whole, Oid table)
{
	Capture capture = *whole;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc routing", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	Relation relation = try_relation_open(table, AccessShareLock);

	capture.hidden = NULL;
	if (relation != NULL)
	{
		(void) relation_cache_get(relation_cache_create(&capture, ROWS_FROM_WAL), relation, 0);
		relation_close(relation, AccessShareLock);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
}

void
routing_check_tables(const Capture *capture, List *tables)
{
	TopicClaims *claims = topic_claims_create(capture);
	ListCell *cell;

	topic_claims_add_all(claims, oids_except(capture_tables(capture), tables), false);
	topic_claims_add_all(claims, tables, true);

	/* A list of columns may name a partition, and one may have options of its own. */
	foreach (cell, tables)
	{
		List *partitions = list_delete_oid(table_parts(lfirst_oid(cell)), lfirst_oid(cell));
		ListCell *partition;

		prepare_routing(capture, lfirst_oid(cell));
		foreach (partition, partitions)
			prepare_routing(capture, lfirst_oid(partition));
	}
}

/* A list may name a column alone, or by any table of a partition tree. */
static List *
add_column_names(List *names, Oid table)
{
	List *members = find_all_inheritors(table, NoLock, NULL);
	ListCell *cell;

	foreach (cell, members)
	{
		Oid member = lfirst_oid(cell);
		const char *table_name = plain_table_name(member);
		char *name;

		for (AttrNumber number = 1; (name = get_attname(member, number, true)) != NULL; number++)
			names = lappend(lappend(names, name), psprintf("%s.%s", table_name, name));
	}
	return names;
}

/* A slip here sends out what was meant to be held back. */
void
routing_warn_of_unmatched_columns(List *settings, List *tables)
{
	List *names = NIL;
	ListCell *cell;
	ListCell *entry;

	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);
		const OptionDefinition *option = setting->value ? option_lookup(setting->name) : NULL;
		List *entries;

		if (tables == NIL || option == NULL || option->type != OPTION_TEXT ||
			!option_filters_columns(setting->name))
			continue;
		if (names == NIL)
			foreach (entry, tables)
				names = add_column_names(names, lfirst_oid(entry));
		entries = names_unmatched(setting->value, names);
		foreach (entry, entries)
			ereport(WARNING,
					errmsg("\"%s\" in %s names no column of a captured table",
						   (char *) lfirst(entry), option->name),
					errhint("Write it as schema.table.column, or as the column alone."),
					errhidestmt(true));
	}
}

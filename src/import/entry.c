/*
 * entry.c
 *		Finds a connector's settings, and notes what becomes of each.
 */
#include "postgres.h"

#include "common/subtransaction.h"
#include "import/import.h"
#include "options/mask_rule.h"
#include "options/option_value.h"

bool
name_is_among(const char *name, const char *list)
{
	while (*list != '\0')
	{
		size_t length = strcspn(list, " ");
		bool is_prefix = list[length - 1] == '*';

		if (strncmp(name, list, length - is_prefix) == 0 && (is_prefix || name[length] == '\0'))
			return true;
		list += length + (list[length] == ' ');
	}
	return false;
}

void
settings_put(List **settings, const char *name, const char *value)
{
	*settings = list_delete_ptr(*settings, settings_find(*settings, name));
	if (value != NULL)
		*settings = lappend(*settings, setting_create(name, value));
}

List *
import_all_settings(const Import *import)
{
	return settings_merge(import->settings, import->overrides);
}

Options *
import_options(const Import *import)
{
	return options_for_pipeline(import->pipeline_name, import_all_settings(import));
}

Entry *
import_find(const Import *import, Holder holder, const char *name)
{
	ListCell *cell;

	foreach (cell, import->entries)
	{
		Entry *entry = lfirst(cell);

		if (entry->holder == holder && strcmp(entry->name, name) == 0 && entry->value[0] != '\0')
			return entry;
	}
	return NULL;
}

List *
import_find_all(const Import *import, Holder holder, const char *prefix)
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, import->entries)
	{
		Entry *entry = lfirst(cell);

		if (entry->holder == holder && starts_with(entry->name, prefix))
			found = lappend(found, entry);
	}
	return found;
}

Entry *
import_assume(Import *import, const char *name, Fate fate, const char *detail)
{
	Entry *entry = palloc(sizeof(Entry));

	*entry = (Entry){name, "", HELD_BY_NOBODY, fate, detail};
	import->entries = lappend(import->entries, entry);
	return entry;
}

static int
weight(const Entry *entry)
{
	return 2 * (entry->fate == FATE_APPLIED) + (entry->holder == HELD_BY_CONNECTOR);
}

bool
import_is_eclipsed(const Import *import, const Entry *entry)
{
	ListCell *cell;

	foreach (cell, import->entries)
	{
		const Entry *other = lfirst(cell);

		if (strcmp(other->name, entry->name) == 0 && weight(other) > weight(entry))
			return true;
	}
	return false;
}

void
entry_judge(Entry *entry, Fate fate, const char *detail)
{
	if (entry == NULL || entry->fate == FATE_REFUSED)
		return;
	entry->fate = fate;
	entry->detail = detail;
}

bool
entry_is(const Entry *entry, const char *value)
{
	return entry != NULL && pg_strcasecmp(entry->value, value) == 0;
}

/* As in ${file:/etc/secrets:name}. A group in a replacement, ${name}, has no colon. */
static bool
has_provider_reference(const char *value)
{
	for (const char *open = value; (open = strstr(open, "${")) != NULL; open++)
		if (open[strcspn(open, ":}")] == ':' && strchr(open, '}') != NULL)
			return true;
	return false;
}

static void
check_setting(void *argument)
{
	const Setting *setting = argument;

	(void) option_canonical_text(option_lookup(setting->name), setting->value);
}

/* The checks of options raise their errors, and the import must go on to find all the others. */
static const char *
problem_with_value(const char *option, const char *value)
{
	ErrorData *error = subtransaction_catch(check_setting, setting_create(option, value));

	if (error == NULL)
		return NULL;
	if (error->sqlerrcode != ERRCODE_INVALID_PARAMETER_VALUE)
		ReThrowError(error);
	return psprintf("Its value is not supported. %s", error->hint ? error->hint : "");
}

bool
entry_apply(Entry *entry, List **settings, const char *option, const char *value)
{
	const char *problem = has_provider_reference(value)
							  ? "It refers to a config provider of Kafka Connect. Give the value."
							  : problem_with_value(option, value);

	if (problem != NULL)
	{
		entry_judge(entry, FATE_REFUSED, problem);
		return false;
	}
	if (settings != NULL)
	{
		settings_put(settings, option, value);
		entry->option = option;
	}
	entry_judge(entry, FATE_APPLIED, psprintf("As option %s.", option_name_without_salt(option)));
	return true;
}

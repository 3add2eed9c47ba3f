/*
 * option_changes.c
 *		Compares options as users give them with those that are stored, and records changes.
 */
#include "postgres.h"

#include "catalog/history.h"
#include "catalog/publication.h"
#include "commands/option_changes.h"
#include "options/mask_rule.h"
#include "options/options.h"

/* A list is searched once for each setting, so one that is too long is refused first. */
static List *
limited_settings(Jsonb *object)
{
	List *settings = settings_from_jsonb(object);

	settings_require_within_limits(settings);
	return settings;
}

static void
push_member(JsonbParseState **state, const char *name, JsonbValue *value)
{
	JsonbValue key = {.type = jbvString};

	key.val.string.val = unconstify(char *, name);
	key.val.string.len = (int) strlen(name);
	(void) pushJsonbValue(state, WJB_KEY, &key);
	(void) pushJsonbValue(state, WJB_VALUE, value);
}

Jsonb *
option_changes_between(Jsonb *stored, Jsonb *wanted)
{
	List *present = stored ? settings_from_jsonb(stored) : NIL;
	List *settings = limited_settings(wanted);
	JsonbParseState *state = NULL;
	ListCell *cell;

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);

		if (!option_is_in_force(present, setting))
			push_member(&state, setting->name,
						getKeyJsonValueFromContainer(&wanted->root, setting->name,
													 (int) strlen(setting->name), NULL));
	}
	foreach (cell, present)
		if (settings_find(settings, ((const Setting *) lfirst(cell))->name) == NULL)
			push_member(&state, ((const Setting *) lfirst(cell))->name,
						&(JsonbValue){.type = jbvNull});
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

bool
option_changes_are_idle(Jsonb *stored, Jsonb *changes, OptionScope scope)
{
	List *present = stored ? settings_from_jsonb(stored) : NIL;
	List *settings = limited_settings(changes);
	ListCell *cell;

	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);
		const OptionDefinition *option = option_try_lookup(setting->name);

		if (option == NULL || option->scope < scope || !option_is_in_force(present, setting))
			return false;
	}
	return true;
}

bool
option_changes_include(List *settings, bool (*is_of_concern)(const char *name))
{
	ListCell *cell;

	foreach (cell, settings)
		if (is_of_concern(((Setting *) lfirst(cell))->name))
			return true;
	return false;
}

Change *
change_create(const char *action, Oid table)
{
	Change *change = palloc(sizeof(Change));

	*change = (Change){action, table};
	return change;
}

List *
option_changes_list(Oid table, Jsonb *stored, Jsonb *changes)
{
	List *present = stored ? settings_from_jsonb(stored) : NIL;
	List *settings = settings_from_jsonb(changes);
	List *list = NIL;
	ListCell *cell;

	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);
		const Setting *old = settings_find(present, setting->name);
		Change *change;

		if (option_is_in_force(present, setting))
			continue;
		change = change_create(setting->value ? "set option" : "reset option", table);
		change->option = option_name_without_salt(setting->name);
		change->old_value = old ? old->value : NULL;
		change->new_value = setting->value;
		list = lappend(list, change);
	}
	return list;
}

static char *
describe(const Change *change)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfoString(&text, change->action);
	if (change->option != NULL)
		appendStringInfo(&text, " %s%s", change->option, OidIsValid(change->table) ? " of" : "");
	if (OidIsValid(change->table))
		appendStringInfo(&text, " %s", qualified_table_name(change->table));
	if (change->old_value != NULL)
		appendStringInfo(&text, " from \"%s\"", change->old_value);
	if (change->new_value != NULL)
		appendStringInfo(&text, " to \"%s\"", change->new_value);
	return text.data;
}

void
changes_record(const Pipeline *pipeline, List *changes)
{
	ListCell *cell;

	if (pipeline->revision == 1)
		return;
	foreach (cell, changes)
		history_add(pipeline, HISTORY_CHANGE, InvalidXLogRecPtr, InvalidXLogRecPtr,
					describe(lfirst(cell)));
}

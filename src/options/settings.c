/*
 * settings.c
 *		Lists of options as the user gave them, before they are checked.
 */
#include "postgres.h"

#include "utils/numeric.h"

#include "options/mask_rule.h"
#include "options/option_value.h"

/* Each start of a worker reads and checks them all, and some of that is quadratic. */
#define MOST_SETTINGS 1000
#define MOST_SETTING_BYTES ((size_t) 1024 * 1024)

void
settings_require_within_limits(List *settings)
{
	size_t bytes = 0;
	ListCell *cell;

	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);

		bytes += strlen(setting->name) + (setting->value ? strlen(setting->value) : 0);
	}
	if (list_length(settings) > MOST_SETTINGS || bytes > MOST_SETTING_BYTES)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("the options are too many or too long"),
			errhint("A pipeline, and each of its tables, can have %d options of %zu bytes in all.",
					MOST_SETTINGS, MOST_SETTING_BYTES),
			errhidestmt(true));
}

Setting *
setting_create(const char *name, const char *value)
{
	Setting *setting = palloc(sizeof(Setting));

	setting->name = name;
	setting->value = value;
	return setting;
}

static const char *
scalar_as_text(const char *name, const JsonbValue *value)
{
	switch (value->type)
	{
		case jbvNull:
			return NULL;
		case jbvString:
			return pnstrdup(value->val.string.val, value->val.string.len);
		case jbvNumeric:
			return numeric_normalize(value->val.numeric);
		case jbvBool:
			return value->val.boolean ? "true" : "false";
		default:
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("option \"%s\" must be a string, a number or a boolean",
						   option_clip_name(option_name_without_salt(name))),
					errhint("Options are one flat JSON object, and a list is one string with "
							"commas."),
					errhidestmt(true));
	}
	pg_unreachable();
}

List *
settings_from_jsonb(Jsonb *object)
{
	List *settings = NIL;
	JsonbIterator *iterator;
	JsonbValue key;
	JsonbValue value;

	if (!JB_ROOT_IS_OBJECT(object))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("options must be a JSON object"),
				errhint("For example: {\"kafka.bootstrap.servers\": \"127.0.0.1:9092\"}."),
				errhidestmt(true));

	iterator = JsonbIteratorInit(&object->root);
	(void) JsonbIteratorNext(&iterator, &key, true);
	while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		const char *name = pnstrdup(key.val.string.val, key.val.string.len);

		(void) JsonbIteratorNext(&iterator, &value, true);
		settings = lappend(settings, setting_create(name, scalar_as_text(name, &value)));
	}
	return settings;
}

Setting *
settings_find(List *settings, const char *name)
{
	ListCell *cell;

	foreach (cell, settings)
	{
		Setting *setting = lfirst(cell);

		if (strcmp(setting->name, name) == 0)
			return setting;
	}
	return NULL;
}

/* A stored option that this release does not know may be reset. */
List *
settings_merge(List *stored, List *changes)
{
	List *merged = NIL;
	ListCell *cell;

	settings_require_within_limits(changes);
	foreach (cell, stored)
		if (settings_find(changes, ((Setting *) lfirst(cell))->name) == NULL)
			merged = lappend(merged, lfirst(cell));
	foreach (cell, changes)
	{
		const Setting *change = lfirst(cell);

		if (change->value != NULL || settings_find(stored, change->name) == NULL)
			merged = lappend(merged, lfirst(cell));
	}
	return merged;
}

bool
settings_give(List *settings, const char *name)
{
	const Setting *setting = settings_find(settings, name);

	return setting != NULL && setting->value != NULL;
}

/*
 * read.c
 *		Reads a connector as Kafka Connect's REST interface takes or gives it, and what its worker
 *		held.
 */
#include "postgres.h"

#include "utils/numeric.h"

#include "catalog/pipeline.h"
#include "import/import.h"

#define NAME_SETTING "name"

/* Far more than any connector has; the searches here are linear. */
#define MOST_SETTINGS 2000

/* The names in "options" that are a Connect worker's rather than ours. */
#define WORKER_SETTINGS                                                                            \
	"bootstrap.servers key.converter* value.converter* header.converter* producer.* "              \
	"exactly.once.source.support offset.storage.* offset.flush.* config.* status.storage.* "       \
	"group.id plugin.* listeners rest.* consumer.* admin.* internal.* connector.client.* "         \
	"topic.creation.enable topic.tracking.* security.protocol sasl.* ssl.*"

static void
refuse_shape(const char *problem)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid connector: %s", problem),
			errhint("Give what GET /connectors/NAME returns, or only its \"config\"."));
}

/* NULL for an object or an array. */
static const char *
scalar_text(const JsonbValue *value)
{
	switch (value->type)
	{
		case jbvNull:
			return "";
		case jbvString:
			return trimmed(pnstrdup(value->val.string.val, value->val.string.len));
		case jbvNumeric:
			return numeric_normalize(value->val.numeric);
		case jbvBool:
			return value->val.boolean ? "true" : "false";
		default:
			return NULL;
	}
}

/* An array stands for a list with commas. NULL for anything more nested. */
static const char *
value_text(const JsonbValue *value)
{
	JsonbContainer *array = value->type == jbvBinary ? value->val.binary.data : NULL;
	StringInfoData list;

	if (array == NULL || !JsonContainerIsArray(array))
		return scalar_text(value);
	initStringInfo(&list);
	for (uint32 i = 0; i < JsonContainerSize(array); i++)
	{
		const char *item = scalar_text(getIthJsonbValueFromContainer(array, i));

		if (item == NULL)
			return NULL;
		appendStringInfo(&list, "%s%s", i > 0 ? "," : "", item);
	}
	return list.data;
}

static void
add_entry(Import *import, Holder holder, const char *name, const char *value)
{
	Entry *entry = palloc(sizeof(Entry));

	*entry = (Entry){name, value ? value : "", holder};
	if (value == NULL)
		entry_judge(entry, FATE_REFUSED, "Its value must be a string, a number or a boolean.");
	import->entries = lappend(import->entries, entry);
}

static void
read_config(Import *import, JsonbContainer *config)
{
	JsonbIterator *iterator = JsonbIteratorInit(config);
	JsonbValue key;
	JsonbValue value;

	if (JsonContainerSize(config) > MOST_SETTINGS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the connector has more than %d settings", MOST_SETTINGS));
	(void) JsonbIteratorNext(&iterator, &key, true);
	while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		const char *name = pnstrdup(key.val.string.val, key.val.string.len);

		(void) JsonbIteratorNext(&iterator, &value, true);
		add_entry(import, HELD_BY_CONNECTOR, name, value_text(&value));
	}
}

static const JsonbValue *
member(JsonbContainer *object, const char *name)
{
	return getKeyJsonValueFromContainer(object, name, (int) strlen(name), NULL);
}

static void
read_connector(Import *import, Jsonb *connector)
{
	const JsonbValue *config;
	const JsonbValue *name;

	if (!JB_ROOT_IS_OBJECT(connector))
		refuse_shape("it is not a JSON object");
	config = member(&connector->root, "config");
	if (config != NULL &&
		(config->type != jbvBinary || !JsonContainerIsObject(config->val.binary.data)))
		refuse_shape("its \"config\" is not a JSON object");
	read_config(import, config ? config->val.binary.data : &connector->root);

	name = member(&connector->root, NAME_SETTING);
	if (name != NULL && import_find_all(import, HELD_BY_CONNECTOR, NAME_SETTING) == NIL)
		add_entry(import, HELD_BY_CONNECTOR, NAME_SETTING, scalar_text(name));
}

static void
read_options(Import *import, Jsonb *options)
{
	List *settings = settings_from_jsonb(options);
	ListCell *cell;

	foreach (cell, settings)
	{
		Setting *setting = lfirst(cell);

		if (strcmp(setting->name, NAME_SETTING) == 0)
			import->pipeline_name = setting->value;
		else if (name_is_among(setting->name, WORKER_SETTINGS))
			add_entry(import, HELD_BY_WORKER, setting->name,
					  setting->value ? trimmed(setting->value) : "");
		else
		{
			(void) option_lookup(setting->name);
			import->overrides = lappend(import->overrides, setting);
		}
	}
}

static const char *
as_pipeline_name(const char *connector_name)
{
	char *name = pnstrdup(connector_name, PIPELINE_NAME_MAX);

	for (char *next = name; *next != '\0'; next++)
	{
		*next = (char) pg_ascii_tolower((unsigned char) *next);
		if (strchr(PIPELINE_NAME_ALPHABET, *next) == NULL)
			*next = '_';
	}
	return name;
}

static void
choose_name(Import *import)
{
	Entry *name = import_find(import, HELD_BY_CONNECTOR, NAME_SETTING);

	import->connector_name = name ? name->value : NULL;
	if (import->pipeline_name == NULL && name == NULL)
		refuse_shape("it has no \"name\"");
	else if (import->pipeline_name == NULL)
		import->pipeline_name = as_pipeline_name(name->value);
	entry_judge(name, FATE_APPLIED, psprintf("The pipeline is named %s.", import->pipeline_name));
}

Import *
import_read(Jsonb *connector, Jsonb *options, bool take_over)
{
	Import *import = palloc0(sizeof(Import));

	import->take_over = take_over;
	read_connector(import, connector);
	read_options(import, options);
	choose_name(import);
	return import;
}

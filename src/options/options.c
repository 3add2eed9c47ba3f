/*
 * options.c
 *		Checks settings against the option table and turns them into Options.
 *
 * A user may paste a password under any name, so errors here never quote a value and keep the
 * statement out of the server log.
 */
#include "postgres.h"

#include <limits.h>

#include "common/string.h"
#include "utils/builtins.h"

#include "common/pattern.h"
#include "common/text.h"
#include "options/debezium_release.h"
#include "options/kafka_config.h"
#include "options/mask_rule.h"
#include "options/options.h"

#define NAME_PLACEHOLDER "<name>"

/* This is librdkafka's. */
#define DEFAULT_TRANSACTION_TIMEOUT_MS 60000

bool
option_is_for_kafka(const char *name)
{
	return starts_with(name, KAFKA_OPTION_PREFIX);
}

static const char *
nearest_option(const char *name)
{
	const char *nearest = NULL;
	int least = INT_MAX;

	for (const OptionDefinition *option = option_definitions; option->name; option++)
	{
		int distance = option_edit_distance(name, option->name);

		/* The likeliest slip is a librdkafka property without its prefix. */
		if (option_is_for_kafka(option->name))
			distance = Min(distance,
						   option_edit_distance(name, option->name + strlen(KAFKA_OPTION_PREFIX)));
		if (distance < least)
		{
			least = distance;
			nearest = option->name;
		}
	}
	return nearest;
}

/* Raises an error with specific advice if the name is a Kafka property that we know and refuse. */
static void
refuse_known_property(const char *name)
{
	KafkaProperty property = kafka_property_classify(name);

	if (property.known_as != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s%s\" %s", KAFKA_OPTION_PREFIX, property.known_as,
					   property.objection),
				errhint("%s", property.advice), errhidestmt(true));
}

const OptionDefinition *
option_try_lookup(const char *name)
{
	const MaskRule *mask = mask_rule_from_name(name);
	const OptionDefinition *option = option_find(mask ? mask->option : name);

	return option == NULL && option_is_creation_rule(name) ? option_find(CREATION_OPTION) : option;
}

const OptionDefinition *
option_lookup(const char *name)
{
	const OptionDefinition *option = option_try_lookup(name);

	if (option != NULL)
		return option;
	if (option_is_for_kafka(name))
		refuse_known_property(name + strlen(KAFKA_OPTION_PREFIX));

	name = option_clip_name(option_name_without_salt(name));
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown option \"%s\"", name),
			option_is_for_kafka(name)
				? errdetail("Only librdkafka properties that cannot load code, "
							"store a secret or weaken delivery are accepted.")
				: 0,
			errhint("The nearest option is \"%s\". SELECT * FROM cdc_options() lists them all.",
					nearest_option(name)),
			errhidestmt(true));
	pg_unreachable();
}

/* Parses a value, and stores it in the option's field or among the properties for librdkafka. */
static void
assign(Options *options, const OptionDefinition *option, const char *value)
{
	void *field = (char *) options + option->field;

	if (strcmp(option->name, DEFAULTS_OPTION) == 0)
		return;
	if (option_is_for_kafka(option->name) && strcmp(option->name, KAFKA_FILE_OPTION) != 0)
		options->kafka =
			lappend(options->kafka, setting_create(option->name + strlen(KAFKA_OPTION_PREFIX),
												   option_canonical_text(option, value)));
	else if (option->type == OPTION_TEXT)
		*(const char **) field = option_parse_text(option, value);
	else if (option->type == OPTION_INTERVAL)
		*(int64 *) field = option_parse_interval(option, value);
	else if (option->type == OPTION_SIZE)
		*(int64 *) field = option_parse_size(option, value);
	else if (option->type == OPTION_BOOLEAN)
		*(bool *) field = option_parse_number(option, value) != 0;
	else
		*(int *) field = option_parse_number(option, value);
}

/*
 * Choosing the set of defaults is all that the option "defaults" does. Options has no field for it,
 * so that no other code can behave differently because of it.
 */
static DefaultSet
chosen_defaults(List *settings)
{
	if (!settings_give(settings, DEFAULTS_OPTION))
		return DEFAULTS_LOSSLESS;
	return option_parse_number(option_lookup(DEFAULTS_OPTION),
							   settings_find(settings, DEFAULTS_OPTION)->value);
}

static const char *
fill_in_name(const char *pattern, const char *pipeline_name)
{
	const char *placeholder = strstr(pattern, NAME_PLACEHOLDER);

	if (placeholder == NULL)
		return pattern;
	return psprintf("%.*s%s%s", (int) (placeholder - pattern), pattern, pipeline_name,
					placeholder + strlen(NAME_PLACEHOLDER));
}

/* The list of masks is copied, because a table's options share it with the pipeline's. */
static void
add_mask(Options *options, MaskRule *rule, const char *columns)
{
	rule->columns = columns;
	options->filters.masks = lappend(list_copy(options->filters.masks), rule);
}

/* A regular expression and its replacement must be set together, and fit each other. */
static void
check_replacement(const char *regex, const char *replacement, const char *option)
{
	const char *problem = NULL;

	if (regex != NULL)
		problem = replacement ? pattern_check_replacement(pattern_create(regex), replacement)
							  : "Its regular expression is set, so it must be too.";
	else if (replacement != NULL)
		problem = "It has no effect unless its regular expression is set.";
	if (problem != NULL)
		option_refuse_value(option_lookup(option), problem);
}

/* Applies the settings, each of which must be allowed in this scope, and checks the result. */
static void
assign_all(Options *options, List *settings, OptionScope scope)
{
	const TopicOptions *topics = &options->topics;
	ListCell *cell;

	settings_require_within_limits(settings);
	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);
		const OptionDefinition *option = option_lookup(setting->name);

		if (option->scope < scope)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("option \"%s\" cannot be set for one table", option->name),
					errhint("Set it for the whole pipeline."), errhidestmt(true));
		if (setting->value != NULL && option->field == offsetof(Options, filters.masks))
			add_mask(options, mask_rule_from_name(setting->name),
					 option_parse_text(option, setting->value));
		else if (setting->value != NULL && option_is_creation_rule(setting->name))
			options->creation.rules =
				lappend(options->creation.rules,
						setting_create(setting->name, option_parse_text(option, setting->value)));
		else if (setting->value != NULL)
			assign(options, option, setting->value);
	}

	check_replacement(options->outbox.topic_regex, options->outbox.topic_replacement,
					  "route.topic.replacement");
	check_replacement(options->outbox.rename_regex, options->outbox.rename_replacement,
					  "route.rename.replacement");
	check_replacement(topics->regex, topics->replacement, "topic.replacement");
	check_replacement(topics->rename_regex, topics->rename_replacement, "topic.rename.replacement");
	check_replacement(topics->key_field_regex, topics->key_field_replacement,
					  "key.field.replacement");

	/* Clean-up would delete the rows that a filter leaves out, although none was sent. */
	if (options->outbox.retention != NO_DURATION && filters_origins(&options->filters))
		option_refuse_value(option_lookup("outbox.retention"),
							"It cannot be combined with origin or origin.exclude.list.");
	if (options->outbox.retention != NO_DURATION && options_row_filter(options) != NULL)
		option_refuse_value(option_lookup("outbox.retention"),
							"It cannot be combined with " ROW_FILTER_OPTION ".");
}

/* Returns the fallback if the property is not set. */
static int
kafka_number(const Options *options, const char *name, int fallback)
{
	ListCell *cell;

	foreach (cell, options->kafka)
		if (strcmp(((Setting *) lfirst(cell))->name, name) == 0)
			fallback = pg_strtoint32(((Setting *) lfirst(cell))->value);
	return fallback;
}

int
options_largest_record(const Options *options)
{
	return kafka_number(options, "message.max.bytes", DEFAULT_MESSAGE_MAX_BYTES);
}

static void
check_exactly_once(const Options *options)
{
	int timeout = kafka_number(options, "transaction.timeout.ms", DEFAULT_TRANSACTION_TIMEOUT_MS);

	if (options->offset_storage != OFFSETS_IN_KAFKA)
		option_refuse_value(option_lookup("offset.storage"),
							"With delivery=exactly_once the offset must be in Kafka.");
	if (kafka_number(options, "socket.timeout.ms", 0) > timeout)
		option_refuse_value(
			option_lookup("kafka.socket.timeout.ms"),
			"With delivery=exactly_once it cannot exceed kafka.transaction.timeout.ms.");
}

Options *
options_for_pipeline(const char *pipeline_name, List *settings)
{
	Options *options = palloc0(sizeof(Options));
	DefaultSet defaults = chosen_defaults(settings);

	for (const OptionDefinition *option = option_definitions; option->name; option++)
	{
		const char *value = option_default(option, defaults);

		if (value != NULL)
			assign(options, option, fill_in_name(value, pipeline_name));
	}
	options->kafka_defaults = options->kafka;
	options->kafka = NIL;
	assign_all(options, settings, SCOPE_CREATION);
	creation_check_rules(&options->creation);
	options->values.debezium_release = release_number(options->debezium_version);
	if (options->seek_to_known_offset && !settings_give(settings, STRATEGY_OPTION))
		options->mismatch_strategy = STRATEGY_TRUST_OFFSET;
	if (options->delivery == DELIVERY_EXACTLY_ONCE)
		check_exactly_once(options);
	return options;
}

Options *
options_for_table(const Options *pipeline_options, List *settings)
{
	Options *options = palloc(sizeof(Options));

	*options = *pipeline_options;
	assign_all(options, settings, SCOPE_TABLE);
	options->topics.is_tables_own =
		settings_give(settings, "topic") && !settings_give(settings, "key.enforce.uniqueness") &&
		(pipeline_options->topics.template == NULL ||
		 strcmp(pipeline_options->topics.template, options->topics.template) != 0);
	return options;
}

List *
options_effective_for_table(List *pipeline_settings, List *table_settings)
{
	List *given = settings_merge(pipeline_settings, table_settings);
	DefaultSet defaults = chosen_defaults(pipeline_settings);
	List *effective = NIL;
	ListCell *cell;

	for (const OptionDefinition *option = option_definitions; option->name; option++)
		if (option->scope == SCOPE_TABLE && option_default(option, defaults) != NULL &&
			!settings_give(given, option->name))
			effective =
				lappend(effective, setting_create(option->name, option_default(option, defaults)));
	foreach (cell, given)
	{
		const Setting *setting = lfirst(cell);
		const OptionDefinition *option = option_try_lookup(setting->name);

		if (option != NULL && option->scope == SCOPE_TABLE && setting->value != NULL)
			effective = lappend(
				effective, setting_create(option_name_without_salt(setting->name), setting->value));
	}
	return effective;
}

const char *
options_row_filter(const Options *options)
{
	const char *text = options->filters.rows;

	return text != NULL && pg_strcasecmp(text, "true") != 0 ? text : NULL;
}

const char *
options_offset_topic(const Options *options)
{
	return options->offset_storage == OFFSETS_IN_KAFKA ? options->offset_topic : NULL;
}

/* The id starts with the offset topic's name, so that one prefix in an ACL can cover both. */
const char *
options_transactional_id(const Options *options, const char *pipeline_id)
{
	return options->delivery == DELIVERY_EXACTLY_ONCE
			   ? psprintf("%s.%s", options->offset_topic, pipeline_id)
			   : NULL;
}

bool
option_is_for_outboxes(const char *name)
{
	const OptionDefinition *option = option_find(name);

	return option != NULL && option->field >= offsetof(Options, outbox) &&
		   option->field < offsetof(Options, outbox) + sizeof(OutboxOptions);
}

bool
option_filters_columns(const char *name)
{
	size_t field = option_lookup(name)->field;

	return field >= offsetof(Options, filters.included_columns) &&
		   field <= offsetof(Options, filters.spare_keys);
}

bool
option_binds_partitions(const char *name)
{
	return option_filters_columns(name) || strcmp(name, ROW_FILTER_OPTION) == 0;
}

void
options_require_registry(const Options *options)
{
	const RegistryOptions *registry = &options->registry;

	if ((registry->user == NULL) != (registry->password_file == NULL))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("options \"schema.registry.user\" and \"schema.registry.password.file\" "
					   "need each other"),
				errhint("Set both, or neither."), errhidestmt(true));
	if (registry->user != NULL && registry->token_file != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the schema registry cannot have both a password and a bearer token"),
				errhint("Reset either schema.registry.user and schema.registry.password.file, or "
						"bearer.auth.token.file."),
				errhidestmt(true));
}

bool
option_lists_tables(const char *name)
{
	return strcmp(name, "table.ignore.builtin") == 0 ||
		   strcmp(name, "table.include.children") == 0 ||
		   ((starts_with(name, "table.") || starts_with(name, "schema.")) &&
			pg_str_endswith(name, "clude.list"));
}

bool
option_affects_hiding(const char *name)
{
	return option_try_lookup(name) != NULL &&
		   (strcmp(name, DEFAULTS_OPTION) == 0 || option_lists_tables(name) ||
			option_binds_partitions(name));
}

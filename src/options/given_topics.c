/*
 * given_topics.c
 *		The topics that a pipeline may use once it has an owner.
 *
 * They follow from options that only a superuser can set for the pipeline. So an owner may route as
 * it likes, since only the result is checked.
 *
 * Other producers may share the topics of events. No table may go there, because its records are
 * read back and told by their looks. Of an outbox, cdc_tail() shows only what it has sent.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "common/pattern.h"
#include "common/reason.h"
#include "common/text.h"
#include "options/given_topics.h"

void
given_topics_confine(Options *options, List *settings)
{
	options->given.are_enforced = true;
	options->given.events = options->outbox.allowed_topics;
	options->given.route = options->outbox.rename_replacement ? options->outbox.rename_replacement
															  : options->outbox.topic_replacement;

	/* Logical messages are any role's, and an owner can choose defaults that take them all. */
	if (!settings_give(settings, MESSAGE_PREFIXES_OPTION))
		options->included_message_prefixes = NULL;
}

static bool
list_matches(const char *list, const char *name)
{
	return pattern_matches(pattern_create_list(list, false), name);
}

/* The length of what comes before a replacement's first group. */
static size_t
fixed_length(const char *replacement)
{
	return strcspn(replacement, "$\\");
}

/* A replacement that starts with a group could give any topic, and so gives none. */
static bool
route_gives(const char *replacement, const char *name)
{
	size_t length = fixed_length(replacement);

	if (replacement[length] == '\0')
		return strcmp(replacement, name) == 0;
	return length > 0 && strncmp(replacement, name, length) == 0;
}

static bool
has_prefix(const Options *options, const char *name)
{
	return starts_with(name, options->topic_prefix) &&
		   starts_with(name + strlen(options->topic_prefix), options->topic_delimiter);
}

bool
topic_is_given_for_tables(const Options *options, const char *name)
{
	return !options->given.are_enforced ||
		   (!starts_with(name, DEFAULT_OFFSET_TOPIC_PREFIX) &&
			(has_prefix(options, name) || list_matches(options->given.others, name)));
}

bool
topic_is_given_for_events(const Options *options, const char *name)
{
	const GivenTopics *given = &options->given;

	return topic_is_given_for_tables(options, name) ||
		   (given->events ? list_matches(given->events, name) : route_gives(given->route, name));
}

char *
given_topics_describe(const Options *options)
{
	const GivenTopics *given = &options->given;
	size_t length = fixed_length(given->route);
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "Its topics are %s%s*", options->topic_prefix,
					 options->topic_delimiter);
	if (given->others != NULL)
		appendStringInfoString(&text, " and those in " GIVEN_TOPICS_OPTION);
	if (given->events != NULL)
		appendStringInfoString(&text, ", and for outbox events those in outbox.allowed.topics");
	else if (length > 0)
		appendStringInfo(&text, ", and for outbox events %.*s%s", (int) length, given->route,
						 given->route[length] ? "*" : "");
	appendStringInfoChar(&text, '.');
	return text.data;
}

void
given_topics_refuse(const Options *options, const char *what)
{
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE), errreason(REASON_INVALID_CONFIGURATION),
			errmsg("%s, which the pipeline's owner has not been given", what),
			errdetail_internal("%s", given_topics_describe(options)),
			errhint("A superuser can give more with the option " GIVEN_TOPICS_OPTION "."),
			errhidestmt(true));
}

void
given_topics_check_route(const Options *options, const char *outbox)
{
	const OutboxOptions *own = &options->outbox;
	const char *route = own->rename_replacement ? own->rename_replacement : own->topic_replacement;
	size_t length = fixed_length(route);
	bool has_lists = options->given.others != NULL || options->given.events != NULL;

	/* What a regular expression matches cannot be told from the start of a name. */
	if (route[length] != '\0' && has_lists)
		return;
	if (!topic_is_given_for_events(options, pnstrdup(route, length)))
		given_topics_refuse(options,
							psprintf("the events of %s would go to \"%s\"", outbox, route));
}

/*
 * topics.c
 *		From an outbox event's route to its topic.
 *
 * The route is the application's data. It is never bent into a legal name, which could send an
 * event to another route's consumers, and never quoted in an error.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "common/pattern.h"
#include "common/text.h"
#include "options/given_topics.h"
#include "outbox/topics.h"
#include "route/topic.h"

#define ROUTE_SIZE 256
#define MOST_CACHED_ROUTES 1024

typedef struct CachedRoute
{
	char route[ROUTE_SIZE];
	char name[TOPIC_NAME_MAX + 1];
	Topic topic;
} CachedRoute;

struct OutboxTopics
{
	const char *source;
	const Options *options;
	Pattern *route_pattern;
	Pattern *rename;  /* or NULL */
	Pattern *allowed; /* or NULL */
	MemoryContext cache_context;
	HTAB *cache;
};

static void
empty_cache(OutboxTopics *topics)
{
	HASHCTL layout = {
		.keysize = ROUTE_SIZE, .entrysize = sizeof(CachedRoute), .hcxt = topics->cache_context};

	MemoryContextReset(topics->cache_context);
	topics->cache =
		hash_create("outbox_cdc routes", 8, &layout, HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
}

OutboxTopics *
outbox_topics_create(const char *source, const Options *options)
{
	OutboxTopics *topics = palloc(sizeof(OutboxTopics));

	topics->source = source;
	topics->options = options;
	topics->route_pattern = pattern_create(options->outbox.topic_regex);
	topics->rename =
		options->outbox.rename_regex ? pattern_create(options->outbox.rename_regex) : NULL;
	topics->allowed = pattern_create_list(options->outbox.allowed_topics, false);
	topics->cache_context =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc routes", ALLOCSET_SMALL_SIZES);
	empty_cache(topics);
	return topics;
}

static void
refuse_route(const OutboxTopics *topics, const char *problem, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errreason(REASON_EVENT_BLOCKED),
			errmsg("the route of an event of %s, its %s, %s", topics->source,
				   topics->options->outbox.route_column, problem),
			errhint("%s", hint), errhidestmt(true));
}

static bool
is_reserved(const Options *options, const char *name)
{
	return starts_with(name, "__") || starts_with(name, DEFAULT_OFFSET_TOPIC_PREFIX) ||
		   strcmp(name, options->offset_topic) == 0;
}

/*
 * Whether consumers could take events in this topic for row changes. That is allowed only where
 * route.topic.replacement itself asks for the pipeline's prefix.
 */
static bool
looks_like_change_topic(const Options *options, const char *name)
{
	const char *prefix = psprintf("%s%s", options->topic_prefix, options->topic_delimiter);

	if (starts_with(options->outbox.topic_replacement, prefix))
		return false;
	return (starts_with(name, prefix) &&
			strstr(name + strlen(prefix), options->topic_delimiter) != NULL) ||
		   strcmp(name, message_topic_name(options)) == 0 ||
		   (options->schema_changes && strcmp(name, schema_change_topic_name(options)) == 0) ||
		   (options->transaction_metadata && strcmp(name, transaction_topic_name(options)) == 0) ||
		   (options->heartbeat_interval_ms > 0 && strcmp(name, heartbeat_topic_name(options)) == 0);
}

static const char *
find_topic_name(const OutboxTopics *topics, const char *route)
{
	const Options *options = topics->options;

	/* The pattern is in the database's encoding, as the route was before it became UTF-8. */
	const char *original = pg_any_to_server(route, (int) strlen(route), PG_UTF8);
	const char *replaced =
		pattern_replace(topics->route_pattern, original, options->outbox.topic_replacement);
	const char *name = replaced ? replaced : route;
	const char *renamed =
		topics->rename && topic_name_is_legal(name)
			? pattern_replace(topics->rename, name, options->outbox.rename_replacement)
			: NULL;

	name = renamed ? renamed : name;
	if (!topic_name_is_legal(name))
		refuse_route(topics, "does not give a legal topic name",
					 "A topic's name has up to 249 ASCII letters, digits, dots, hyphens and "
					 "underscores.");
	if (is_reserved(options, name))
		refuse_route(topics, "leads to an offset topic or to one of Kafka's own",
					 "Give route.topic.replacement a fixed prefix.");
	if (topics->allowed != NULL ? !pattern_matches(topics->allowed, name)
								: replaced == NULL || looks_like_change_topic(options, name))
		refuse_route(topics,
					 replaced
						 ? "leads to a topic that is not allowed"
						 : "does not match route.topic.regex, and is not an allowed topic itself",
					 "The option outbox.allowed.topics lists the topics that events may go to.");
	if (!topic_is_given_for_events(options, name))
		refuse_route(topics, "leads to a topic that the pipeline's owner has not been given",
					 given_topics_describe(options));
	return name;
}

Topic *
outbox_topics_route(OutboxTopics *topics, Bytes route)
{
	char key[ROUTE_SIZE];
	CachedRoute *cached;
	const char *name;

	if (route.length == 0 || route.length >= ROUTE_SIZE)
	{
		refuse_route(topics,
					 route.data == NULL ? "is null"
					 : route.length		? "is too long"
										: "is empty",
					 "A route has 1 to 255 bytes.");
		pg_unreachable();
	}
	memcpy(key, route.data, route.length);
	key[route.length] = '\0';
	if ((cached = hash_search(topics->cache, key, HASH_FIND, NULL)) != NULL)
		return &cached->topic;

	name = find_topic_name(topics, key);
	if (hash_get_num_entries(topics->cache) >= MOST_CACHED_ROUTES)
		empty_cache(topics);
	cached = hash_search(topics->cache, key, HASH_ENTER, NULL);
	strlcpy(cached->name, name, sizeof(cached->name));
	cached->topic =
		(Topic){cached->name, topics->options->topic_partitions, topics->options->topic_replicas};
	return &cached->topic;
}

/*
 * topic_claims.c
 *		Refuses two tables whose events would end up in one topic by accident.
 *
 * Their keys would be taken for each other's. Kafka also refuses a topic whose name differs from
 * another's only in dots and underscores.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "route/topic_claims.h"
#include "route/topic_name.h"

typedef struct Claim
{
	char folded_name[TOPIC_NAME_MAX + 1];
	Oid table;
} Claim;

struct TopicClaims
{
	const Capture *capture;
	HTAB *by_name;
};

TopicClaims *
topic_claims_create(const Capture *capture)
{
	TopicClaims *claims = palloc(sizeof(TopicClaims));
	HASHCTL layout = {
		.keysize = TOPIC_NAME_MAX + 1, .entrysize = sizeof(Claim), .hcxt = CurrentMemoryContext};

	claims->capture = capture;
	claims->by_name =
		hash_create("outbox_cdc claims", 64, &layout, HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	return claims;
}

static char *
folded(const char *name)
{
	char *copy = pstrdup(name);

	for (char *dot = copy; (dot = strchr(dot, '.')) != NULL;)
		*dot = '_';
	return copy;
}

/* As of now, since a table that has made a claim may have been renamed, removed or dropped. */
static List *
topics_of(const Capture *capture, Oid table)
{
	const TableSelection *selection = capture_selection(capture);
	const Options *options;
	List *topics = NIL;
	Oid captured_as;

	if (get_rel_name(table) == NULL)
		return NIL;
	selection = selection ? selection : capture->repaired;
	captured_as = selection ? publication_coverage(selection, table, table_ancestors(table)).topmost
							: InvalidOid;
	if (!OidIsValid(captured_as) || capture_is_outbox(capture, captured_as))
		return NIL;

	for (options = capture_table_options(capture, captured_as); options != NULL;
		 options = options_for_shared_topic(options))
	{
		TableTopic *topic = palloc(sizeof(TableTopic));

		*topic = table_topic(table, options);
		topics = lappend(topics, topic);
	}
	return topics;
}

static const TableTopic *
find_collision(const TableTopic *topic, List *others)
{
	ListCell *cell;

	foreach (cell, others)
	{
		const TableTopic *other = lfirst(cell);
		bool on_purpose = topic->may_be_shared && other->may_be_shared &&
						  strcmp(topic->topic.name, other->topic.name) == 0 &&
						  (topic->key_identifier == NULL || other->key_identifier == NULL ||
						   strcmp(topic->key_identifier, other->key_identifier) != 0);

		if (other != topic && !on_purpose &&
			strcmp(folded(topic->topic.name), folded(other->topic.name)) == 0)
			return other;
	}
	return NULL;
}

/* In a shared topic, it is what the keys say of their table that must differ. */
static Oid
claim(TopicClaims *claims, const char *name, const TableTopic *topic, Oid table)
{
	bool found;
	Claim *entry =
		hash_search(claims->by_name, pnstrdup(folded(name), TOPIC_NAME_MAX), HASH_ENTER, &found);

	if (found && entry->table != table &&
		find_collision(topic, topics_of(claims->capture, entry->table)) != NULL)
		return entry->table;
	entry->table = table;
	return InvalidOid;
}

Oid
topic_claims_add(TopicClaims *claims, Oid table)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc claim", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	List *topics = topics_of(claims->capture, table);
	Oid other = InvalidOid;
	ListCell *cell;

	foreach (cell, topics)
	{
		const TableTopic *topic = lfirst(cell);

		if (!OidIsValid(other))
			other = claim(claims, topic->topic.name, topic, table);
		if (!OidIsValid(other) && topic->key_identifier != NULL)
			other = claim(claims, psprintf(" %s", topic->key_identifier), topic, table);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
	return other;
}

void
topic_claims_add_all(TopicClaims *claims, List *tables, bool refuse)
{
	List *named = NIL;
	ListCell *cell;

	foreach (cell, tables)
		named = claims->capture->options->publish_via_partition_root
					? lappend_oid(named, lfirst_oid(cell))
					: list_concat(named, table_leaves(lfirst_oid(cell)));
	foreach (cell, named)
	{
		Oid other = topic_claims_add(claims, lfirst_oid(cell));

		if (OidIsValid(other) && refuse)
			topic_claims_refuse(claims->capture, lfirst_oid(cell), other);
	}
}

char *
topic_collision_message(const Capture *capture, Oid table, Oid other)
{
	List *topics = topics_of(capture, table);
	const TableTopic *shared = NULL;
	ListCell *cell;

	foreach (cell, topics)
		if (shared == NULL)
			shared = find_collision(lfirst(cell), topics_of(capture, other));
	return psprintf("tables %s and %s would be mixed up in topic \"%s\"",
					qualified_table_name(other), qualified_table_name(table),
					shared ? shared->topic.name : "");
}

void
topic_claims_refuse(const Capture *capture, Oid table, Oid other)
{
	ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errreason(REASON_INVALID_CONFIGURATION),
			errmsg_internal("%s", topic_collision_message(capture, table, other)),
			errhint(TOPIC_COLLISION_HINT));
}

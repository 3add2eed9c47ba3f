/*
 * namesakes.c
 *		Keeps pipelines of one name in several databases out of each other's topics.
 *
 * One migration creates the same pipeline in production and in a test database beside it, with the
 * same brokers and topics. So a pipeline claims its destination in shared memory before it has a
 * slot, and a namesake that comes later stops, with no slot and nothing sent. Pipelines with
 * different names may share topics on purpose. So may two that each have a slot under a slot.name
 *of their own, as version 0.1 allowed.
 *
 * A restart forgets the claims, but the slots show who had one. A pipeline that has no slot
 * therefore waits until the namesakes that have one have claimed again.
 *
 * Topics are compared by the options that name them, since an outbox's depend on its rows.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/formatting.h"

#include "catalog/capture.h"
#include "options/kafka_config.h"
#include "route/namesakes.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"

#define EVERY_NAME (NAME_SET_SIZE + 1)

#define IN_USE_MESSAGE "pipeline \"%s\" of database \"%s\" has the same brokers and topics"
#define IN_USE_HINT                                                                                \
	"Turn outbox_cdc.dry_run on for whichever database is for tests, with ALTER DATABASE, and "    \
	"call cdc_resume(). If both are to send, give one a topic.shadow.prefix or another name."

static bool
set_has(const NameSet *set, uint32 hash)
{
	for (int i = 0; i < set->count; i++)
		if (set->count == EVERY_NAME || set->hashes[i] == hash)
			return true;
	return false;
}

static void
set_add(NameSet *set, const char *name)
{
	uint32 hash = hash_bytes((const unsigned char *) name, (int) strlen(name));

	if (set_has(set, hash))
		return;
	if (set->count < NAME_SET_SIZE)
		set->hashes[set->count] = hash;
	set->count++;
}

static bool
sets_overlap(const NameSet *a, const NameSet *b)
{
	if (a->count == EVERY_NAME)
		return b->count > 0;
	for (int i = 0; i < a->count; i++)
		if (set_has(b, a->hashes[i]))
			return true;
	return false;
}

/* A name with {prefix} in it is as good as the prefix, which is in the set anyway. */
static void
add_topic(Destination *destination, const Options *options, const char *name)
{
	if (name != NULL && strstr(name, "{prefix}") == NULL)
		set_add(&destination->topics,
				psprintf("%s%s", options->shadow_prefix ? options->shadow_prefix : "", name));
}

static void
add_table_topics(Destination *destination, const Options *options)
{
	add_topic(destination, options, options->topics.template);
	add_topic(destination, options, options->topics.shared);
	add_topic(destination, options, options->topics.replacement);
	add_topic(destination, options, options->topics.rename_replacement);
}

static void
add_outbox_topics(Destination *destination, const Options *options)
{
	add_topic(destination, options, options->outbox.topic_replacement);
	add_topic(destination, options, options->outbox.rename_replacement);
}

static void
add_brokers(Destination *destination, const Options *options)
{
	const Setting *brokers =
		settings_find(kafka_config_load(options)->properties, "bootstrap.servers");
	char *rest;

	if (brokers == NULL)
	{
		destination->brokers.count = EVERY_NAME;
		destination->is_guess = true;
		return;
	}
	rest = asc_tolower(brokers->value, strlen(brokers->value));
	for (const char *address; (address = strtok_r(rest, ", ", &rest)) != NULL;)
		set_add(&destination->brokers, address);
}

/* A pipeline whose options cannot be read at present might write anywhere. */
static Destination
destination_of(const Pipeline *pipeline)
{
	const Capture *capture = capture_if_valid(pipeline, InvalidOid);
	Destination destination = {pipeline->revision};
	const Options *options;
	ListCell *cell;

	if (capture == NULL)
		return (Destination){pipeline->revision, {EVERY_NAME}, {EVERY_NAME}, .is_guess = true};
	options = capture->options;
	add_brokers(&destination, options);
	add_topic(&destination, options, options->topic_prefix);
	add_topic(&destination, options, options->heartbeat_topic);
	add_topic(&destination, options, options->message_topic);
	add_topic(&destination, options, options->schema_change_topic);
	add_topic(&destination, options, options->whole_transaction_topic);
	add_table_topics(&destination, options);
	if (options->outbox.emit || options->outbox.message_prefixes != NULL)
		add_outbox_topics(&destination, options);
	foreach (cell, capture->table_options)
	{
		const TableOptions *entry = lfirst(cell);

		if (entry->is_outbox)
			add_outbox_topics(&destination, entry->options);
		else
			add_table_topics(&destination, entry->options);
	}
	return destination;
}

static bool
is_namesake(const SharedPipeline *entry, const Pipeline *pipeline)
{
	return OidIsValid(entry->database) && entry->database != MyDatabaseId &&
		   strcmp(NameStr(entry->name), pipeline->name) == 0;
}

static bool
has_slot(const Pipeline *pipeline)
{
	SlotState slot;

	return slot_state_read_ours(pipeline->slot_name, &slot);
}

/*
 * Returns the database of a namesake that has claimed the destination, if any. A pipeline that has
 * a slot is not stopped by a guess, nor by a namesake with another slot.name. The caller holds the
 * lock.
 */
static Oid
find_rival(const Pipeline *pipeline, const char *slot_name, const Destination *wanted)
{
	for_each_shared_pipeline (entry)
	{
		if (!is_namesake(entry, pipeline) ||
			!sets_overlap(&entry->destination.brokers, &wanted->brokers) ||
			!sets_overlap(&entry->destination.topics, &wanted->topics))
			continue;
		if (!has_slot(pipeline) ||
			(!wanted->is_guess && !entry->destination.is_guess &&
			 slot_name_stands_for(NameStr(entry->slot_name), slot_name, entry->database)))
			return entry->database;
	}
	return InvalidOid;
}

/* Returns the database of a rival, in which case the pipeline is left with no claim. */
static Oid
claim(const Pipeline *pipeline, Destination wanted)
{
	const char *slot_name = pipeline_wanted_slot_name(pipeline);
	SharedPipeline *entry;
	Oid rival;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	rival = find_rival(pipeline, slot_name, &wanted);
	if ((entry = shared_find_pipeline(MyDatabaseId, pipeline->id)) != NULL)
		entry->destination = OidIsValid(rival) ? (Destination){pipeline->revision} : wanted;
	LWLockRelease(shared->lock);
	return rival;
}

static bool
has_been_considered(const SlotState *slot)
{
	bool found = false;

	LWLockAcquire(shared->lock, LW_SHARED);
	for_each_shared_pipeline (entry)
		found |= entry->database == slot->database && entry->destination.revision != 0 &&
				 strcmp(NameStr(entry->slot_name), NameStr(slot->name)) == 0;
	LWLockRelease(shared->lock);
	return found;
}

/* The error makes the worker try again. */
static void
require_claims_known(const Pipeline *pipeline)
{
	const char *wanted = pipeline_wanted_slot_name(pipeline);
	List *slots = slot_state_list();
	ListCell *cell;

	foreach (cell, slots)
	{
		const SlotState *slot = lfirst(cell);

		if (slot->database != MyDatabaseId && slot_state_belongs_to(slot, slot->database) &&
			slot_name_stands_for(NameStr(slot->name), wanted, slot->database) &&
			!has_been_considered(slot))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg(
					"the pipeline of replication slot \"%s\" in another database has yet to start",
					NameStr(slot->name)),
				errhint("It may have the same topics. If cdc_slots() shows no pipeline for that "
						"slot, drop the slot."));
	}
}

static void
report_rival(int level, const Pipeline *pipeline, Oid rival)
{
	const char *database = get_database_name(rival);

	ereport(level, errcode(ERRCODE_OBJECT_IN_USE), errreason(REASON_TOPICS_IN_USE),
			errmsg(IN_USE_MESSAGE, pipeline->name, database ? database : ""),
			level == WARNING ? errdetail("The pipeline of this database will not start.") : 0,
			errhint(IN_USE_HINT));
}

void
namesakes_claim(const Pipeline *pipeline)
{
	SlotState slot;
	Oid rival;

	/* A copy of a database is about to stop anyway if the original has the slot. */
	if (!slot_state_read(pipeline->slot_name, &slot))
		require_claims_known(pipeline);
	else if (!slot_state_belongs_to(&slot, MyDatabaseId))
		return;
	if (OidIsValid(rival = claim(pipeline, destination_of(pipeline))))
		report_rival(ERROR, pipeline, rival);
}

bool
namesakes_claim_is_due(const Pipeline *pipeline)
{
	const SharedPipeline *entry;
	int64 considered;

	LWLockAcquire(shared->lock, LW_SHARED);
	entry = shared_find_pipeline(MyDatabaseId, pipeline->id);
	considered = entry ? entry->destination.revision : pipeline->revision;
	LWLockRelease(shared->lock);
	return considered < pipeline->revision && (considered == 0 || !pipeline_should_run(pipeline)) &&
		   !pipeline->is_dry && has_slot(pipeline);
}

void
namesakes_uphold_claim(const Pipeline *pipeline)
{
	(void) claim(pipeline, pipeline_lost_topics(pipeline) ? (Destination){pipeline->revision}
														  : destination_of(pipeline));
}

void
namesakes_check_change(const Pipeline *pipeline)
{
	bool has_namesake = false;
	const char *slot_name;
	Destination wanted;
	Oid rival;

	LWLockAcquire(shared->lock, LW_SHARED);
	for_each_shared_pipeline (entry)
		has_namesake |= is_namesake(entry, pipeline);
	LWLockRelease(shared->lock);
	if (!has_namesake || pipeline->is_dry)
		return;

	wanted = destination_of(pipeline);
	slot_name = pipeline_wanted_slot_name(pipeline);
	LWLockAcquire(shared->lock, LW_SHARED);
	rival = find_rival(pipeline, slot_name, &wanted);
	LWLockRelease(shared->lock);
	if (OidIsValid(rival))
		report_rival(pipeline->revision > 1 && has_slot(pipeline) ? ERROR : WARNING, pipeline,
					 rival);
}

/*
 * advice.c
 *		Writes the commands that get a pipeline past an event.
 *
 * Commands for Kafka's own tools stand between backticks. No command has anything of the row.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "encode/size_limit.h"
#include "options/option_value.h"
#include "worker/core/state.h"
#include "worker/errors/advice.h"

#define SIZE_OPTION "kafka.message.max.bytes"
#define MEGABYTE ((uint64) 1024 * 1024)

/* Ample for what a batch adds to its record. */
#define SIZE_MARGIN 4096

#define SHELL_WORD "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.,:/@-"

/* A value in kafka.config.file is not given, nor one that a shell would interpret. */
static const char *
kafka_setting(const char *name, const char *placeholder)
{
	const Setting *setting = settings_find(MyWorker.options->kafka, name);
	const char *value = setting ? setting->value : NULL;

	return value != NULL && value[strspn(value, SHELL_WORD)] == '\0' ? value : placeholder;
}

static char *
kafka_command(const char *tool, const char *arguments)
{
	return psprintf("`kafka-%s.sh --bootstrap-server %s %s`", tool,
					kafka_setting("bootstrap.servers", "BROKERS"), arguments);
}

static char *
configure_topic(const Rejection *rejection, const char *settings)
{
	return kafka_command("configs",
						 psprintf("--alter --entity-type topics --entity-name %s --add-config %s",
								  rejection->topic, settings));
}

/* The captured table whose options apply to the event, or InvalidOid. */
static Oid
table_with_options(Oid table)
{
	const TableSelection *selection = capture_selection(MyWorker.capture);

	return selection != NULL && get_rel_name(table) != NULL ? publication_topmost(selection, table)
															: InvalidOid;
}

/* An option is changed for the one table if it can be, to leave the others' records alone. */
static char *
set_option(Oid table, const char *option, const char *json_value)
{
	const char *name = MyWorker.pipeline->name;

	table = option_lookup(option)->scope == SCOPE_TABLE ? table_with_options(table) : InvalidOid;
	if (!OidIsValid(table))
		return psprintf("SELECT cdc_alter('%s', '{\"%s\": %s}')", name, option, json_value);
	return psprintf("SELECT cdc_add_%s('%s', %s, '{\"%s\": %s}')",
					capture_is_outbox(MyWorker.capture, table) ? "outbox" : "table", name,
					quote_literal_cstr(qualified_table_name(table)), option, json_value);
}

static uint64
limit_for(uint64 size)
{
	return Min(((size + SIZE_MARGIN) / MEGABYTE + 1) * MEGABYTE,
			   (uint64) option_lookup(SIZE_OPTION)->max);
}

static char *
raise_client_limit(uint64 size)
{
	return set_option(InvalidOid, SIZE_OPTION, psprintf(UINT64_FORMAT, limit_for(size)));
}

static char *
raise_topic_limit(const Rejection *rejection)
{
	return configure_topic(
		rejection, psprintf("max.message.bytes=" UINT64_FORMAT, limit_for(rejection->size)));
}

/* This and the next return NULL if no command is known to help. */
static const char *
repair_rejection(const Rejection *rejection, const char *resume)
{
	bool topic_has_room = rejection->topic_limit >= limit_for(rejection->size);
	const char *in_kafka;

	switch (rejection->cause)
	{
		case REJECTION_CLIENT_LIMIT:
			resume = raise_client_limit(rejection->size);

			/* An unknown limit may be higher. If not, the topic rejects the record next. */
			if (topic_has_room || rejection->topic_limit == 0)
				return resume;
			in_kafka = raise_topic_limit(rejection);
			break;
		case REJECTION_TOPIC_LIMIT:
			if (topic_has_room)
				return NULL;
			in_kafka = raise_topic_limit(rejection);
			if (rejection->topic_limit == 0)
				in_kafka = psprintf("if the topic's limit is lower, %s", in_kafka);
			break;
		case REJECTION_TOPIC:
			in_kafka = kafka_command(
				"acls", psprintf("--add --allow-principal User:%s --producer --topic %s",
								 kafka_setting("sasl.username", "NAME"), rejection->topic));
			break;
		case REJECTION_PARTITION:
			in_kafka = kafka_command("topics",
									 psprintf("--alter --topic %s --partitions " INT64_FORMAT,
											  rejection->topic, (int64) rejection->partition + 1));
			break;
		case REJECTION_NULL_KEY:
			/* Without the second, Kafka would delete the old records that compaction has kept. */
			in_kafka = configure_topic(rejection, "cleanup.policy=delete,retention.ms=-1");
			break;
		default:
			return capture_is_outbox(MyWorker.capture, rejection->table) &&
						   capture_table_options(MyWorker.capture, rejection->table)
								   ->outbox.timestamp_column != NULL
					   ? set_option(rejection->table, "table.field.event.timestamp", "null")
					   : resume;
	}
	return psprintf("%s, and then %s", in_kafka, resume);
}

/* The size of an event that was given up is not known. If it is larger, it is rejected next. */
static const char *
repair_encoding(const Blockage *blockage)
{
	char option[NAMEDATALEN];
	char value[NAMEDATALEN];

	if (blockage->is_too_large)
		return encode_size_limit < RECORD_MAX_SIZE ? raise_client_limit(encode_size_limit) : NULL;
	if (sscanf(blockage->explanation, "Set %63[a-z.] to %63[a-z]", option, value) == 2 &&
		option_try_lookup(option) != NULL)
		return set_option(blockage->table, option, psprintf("\"%s\"", value));
	return NULL;
}

const char *
advice_for_blockage(const Blockage *blockage)
{
	const char *name = MyWorker.pipeline->name;
	const char *resume = psprintf("SELECT cdc_resume('%s')", name);
	const char *repair = blockage->rejection ? repair_rejection(blockage->rejection, resume)
											 : repair_encoding(blockage);
	StringInfoData hint;

	initStringInfo(&hint);
	if (blockage->explanation[0] != '\0')
		appendStringInfo(&hint, "%s ", blockage->explanation);
	if (repair != NULL)
		appendStringInfo(&hint, "To deliver the event: %s. ", repair);
	if (XLogRecPtrIsInvalid(blockage->event.commit_lsn))
		appendStringInfo(&hint,
						 "It is a snapshot's row, so you can correct the row and %s, and "
						 "cdc_snapshot_pause() lets changes flow meanwhile. ",
						 resume);
	if (MyWorker.options->errors_policy != ERRORS_DEAD_LETTER)
		appendStringInfo(&hint, "To keep such events as dead letters and go on: %s. ",
						 set_option(InvalidOid, "errors.policy", "\"dead_letter\""));
	if (OidIsValid(blockage->table))
		appendStringInfo(&hint, "To see which row it is: SELECT cdc_blocked_key('%s'). ", name);
	appendStringInfo(&hint,
					 "To go on without the event, which loses it: SELECT cdc_skip('%s', '%s').",
					 name, event_id_of(MyWorker.pipeline->epoch, blockage->event));
	return hint.data;
}

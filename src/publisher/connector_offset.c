/*
 * connector_offset.c
 *		Finds a Debezium connector's offset in Kafka Connect's topic, for a takeover.
 *
 * We read every partition, because the bytes of the connector's key, and so its partition, depend
 * on Connect's version. Nothing here is tried twice or timed: a user's session is waiting for the
 * answer, and has a timeout of its own.
 */
#include <cjson/cJSON.h>
#include <stdlib.h>
#include <string.h>

#include "publisher/client.h"
#include "publisher/connector_offset.h"
#include "publisher/delivery.h"

#define FETCH_POLL_MS 100

/* cJSON holds numbers as doubles, which are exact up to here: 8 PB of WAL. */
#define LARGEST_EXACT 9007199254740992.0

typedef struct Search
{
	const char *topic;
	const char *connector;
	const char *server; /* the connector's topic.prefix */

	ConnectorOffset offset; /* the newest so far */
	int32_t partition;		/* where that was found, and when it was written */
	int64_t timestamp;
} Search;

static bool
is_text(const cJSON *item, const char *text)
{
	return cJSON_IsString(item) && strcmp(item->valuestring, text) == 0;
}

static const cJSON *
member(const cJSON *object, const char *name)
{
	return cJSON_GetObjectItemCaseSensitive(object, name);
}

/* A Connect worker whose internal converter had schemas on has wrapped keys and values. */
static const cJSON *
unwrapped(const cJSON *json)
{
	return member(json, "payload") ? member(json, "payload") : json;
}

static bool
is_connectors_key(const Search *search, const rd_kafka_message_t *message)
{
	cJSON *json = cJSON_ParseWithLength(message->key, message->key_len);
	const cJSON *key = unwrapped(json);
	bool matches = cJSON_IsArray(key) && is_text(cJSON_GetArrayItem(key, 0), search->connector) &&
				   is_text(member(cJSON_GetArrayItem(key, 1), "server"), search->server);

	cJSON_Delete(json);
	return matches;
}

/* Leaves the number alone if the member is absent. Returns false if it is not a valid number. */
static bool
read_number(const cJSON *offset, const char *name, uint64_t *number)
{
	const cJSON *item = member(offset, name);

	if (item == NULL || cJSON_IsNull(item))
		return true;
	if (!cJSON_IsNumber(item) || item->valuedouble < 0 || item->valuedouble >= LARGEST_EXACT)
		return false;
	*number = (uint64_t) item->valuedouble;
	return true;
}

static ConnectorStage
stage_of(const cJSON *offset)
{
	const cJSON *snapshot = member(offset, "snapshot");

	if (member(offset, "incremental_snapshot_collections") != NULL)
		return CONNECTOR_IN_BACKFILL;
	if (snapshot == NULL || cJSON_IsFalse(snapshot) || is_text(snapshot, "INCREMENTAL") ||
		cJSON_IsTrue(member(offset, "snapshot_completed")) ||
		cJSON_IsTrue(member(offset, "last_snapshot_record")))
		return CONNECTOR_STREAMING;
	return CONNECTOR_IN_SNAPSHOT;
}

/*
 * Returns how many of the changes at the offset's LSN are certainly in Kafka.
 *
 * Too low a count repeats a change, and too high a count loses one. We believe Debezium's own count
 * only for rows, because a message can inherit the count of an earlier position, and a truncate
 * counts once for each table. An incremental snapshot sends its chunk with the offset of the change
 * that is to follow it, so that change may not have been sent.
 */
static uint64_t
changes_at_position(const cJSON *offset, uint64_t counted)
{
	const cJSON *type = member(offset, "messageType");
	bool may_be_unsent = stage_of(offset) == CONNECTOR_IN_BACKFILL ||
						 is_text(member(offset, "snapshot"), "INCREMENTAL");

	if (is_text(type, "INSERT") || is_text(type, "UPDATE") || is_text(type, "DELETE"))
		return (counted > 1 ? counted : 1) - may_be_unsent;
	return is_text(type, "MESSAGE") && !may_be_unsent;
}

static ConnectorOffset
offset_from(const cJSON *json)
{
	ConnectorOffset offset = {.stage = stage_of(json)};
	uint64_t counted = 0;

	if (!read_number(json, "lsn", &offset.lsn) ||
		!read_number(json, "lsn_commit", &offset.last_commit) ||
		!read_number(json, "lsn_proc", &offset.change_lsn) ||
		!read_number(json, "lsn_events_processed", &counted) ||
		!read_number(json, "txId", &offset.xid) || offset.lsn == 0)
		return (ConnectorOffset){.stage = CONNECTOR_OFFSET_UNREADABLE};

	/*
	 * lsn_proc is the position of the last change only if it has reached lsn. A BEGIN or a
	 * transactional message leaves it at the previous commit, and a transaction that overlapped
	 * that one has unsent changes below it.
	 */
	if (offset.change_lsn >= offset.lsn)
	{
		offset.change_lsn = offset.lsn;
		offset.changes_at_lsn = changes_at_position(json, counted);
	}
	return offset;
}

/* Within a partition the later record is the newer. Across partitions, timestamps decide. */
static void
consider(Search *search, const rd_kafka_message_t *message)
{
	int64_t timestamp = rd_kafka_message_timestamp(message, NULL);
	cJSON *json;

	if (!is_connectors_key(search, message) ||
		(message->partition != search->partition && timestamp < search->timestamp))
		return;
	search->partition = message->partition;
	search->timestamp = timestamp;
	json = cJSON_ParseWithLength(message->payload, message->len);
	search->offset = message->payload ? offset_from(unwrapped(json))
									  : (ConnectorOffset){.stage = CONNECTOR_HAS_NO_OFFSET};
	cJSON_Delete(json);
}

static void
fail_on(rd_kafka_resp_err_t error, const Search *search)
{
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
		fail(FAILURE_KAFKA, "could not read topic \"%s\": %s", search->topic,
			 rd_kafka_err2str(error));
}

/* Reads every partition to its end. We close nothing, as we are killed once we have answered. */
static void
read_topic(Search *search)
{
	rd_kafka_t *consumer = client_start_scanner("read_committed");
	rd_kafka_topic_t *topic = must_allocate(rd_kafka_topic_new(consumer, search->topic, NULL));
	rd_kafka_queue_t *queue = rd_kafka_queue_new(consumer);
	TopicAnswer answer;
	int unfinished;
	bool *is_finished;

	if (client_look_up_topic(consumer, topic, &answer) != TOPIC_OK)
		fail(FAILURE_KAFKA, "could not read topic \"%s\": %s", search->topic, answer.text);
	unfinished = answer.partitions;
	is_finished = must_allocate(calloc(unfinished + 1, sizeof(bool)));
	for (int i = 0; i < unfinished; i++)
		if (rd_kafka_consume_start_queue(topic, i, RD_KAFKA_OFFSET_BEGINNING, queue) != 0)
			fail_on(rd_kafka_last_error(), search);
	while (unfinished > 0)
	{
		rd_kafka_message_t *message = rd_kafka_consume_queue(queue, FETCH_POLL_MS);

		delivery_wait(0, false);
		if (message == NULL)
			continue;
		if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
		{
			unfinished -= !is_finished[message->partition];
			is_finished[message->partition] = true;
		}
		else
		{
			fail_on(message->err, search);
			consider(search, message);
		}
		rd_kafka_message_destroy(message);
	}
	free(is_finished);
}

/* Acts on FRAME_READ_CONNECTOR_OFFSET. */
void
connector_offset_read(const Frame *frame)
{
	Span rest = frame_payload(frame);
	Search search = {.partition = -1, .timestamp = INT64_MIN};

	AssertStage(STAGE_CONFIGURED);
	search.topic = text_read(&rest);
	search.connector = text_read(&rest);
	search.server = text_read(&rest);
	read_topic(&search);
	channel_send(FRAME_CONNECTOR_OFFSET, &search.offset, sizeof(search.offset));
}

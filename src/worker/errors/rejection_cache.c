/*
 * rejection_cache.c
 *		Remembers what Kafka has refused, so that each such record does not cost a new publisher.
 */
#include "postgres.h"

#include "kafka_client/publisher_conn.h"
#include "worker/core/my_pipeline.h"
#include "worker/errors/rejection_cache.h"

/* Nobody tells us when a topic or an ACL is put right, so after this long Kafka is asked again. */
#define RULING_MS 60000

void
ruling_add(const Refusal *refusal, const char *message)
{
	Ruling *ruling = &self->poison.rulings[self->poison.rulings_made++ % MOST_RULINGS];

	ruling->refusal = *refusal;
	strlcpy(ruling->refusal.topic, link_unshadowed(refusal->topic), REFUSED_TOPIC_SIZE);
	ruling->expires_at = milliseconds_from_now(RULING_MS);
	strlcpy(ruling->message, message, sizeof(ruling->message));
}

static bool
has_same_fault(const Refusal *refusal, const Record *record)
{
	switch (refusal->cause)
	{
		case REFUSAL_CLIENT_LIMIT:
			return record_size(record) >= Min(refusal->size, refusal->limit);
		case REFUSAL_TOPIC_LIMIT:
			return record_size(record) >= refusal->size;
		case REFUSAL_PARTITION:
			return record->partition == refusal->partition;
		case REFUSAL_NULL_KEY:
			return record->key.data == NULL;
		default:
			return refusal->cause == REFUSAL_TOPIC;
	}
}

/* The client's limit is for every topic, and lasts as long as the options do. */
static bool
covers(Ruling *ruling, const Record *record)
{
	if (ruling->expires_at == 0 || !has_same_fault(&ruling->refusal, record))
		return false;
	if (ruling->refusal.cause == REFUSAL_CLIENT_LIMIT)
		return true;
	if (milliseconds_until(ruling->expires_at) == 0)
		ruling->expires_at = 0;
	return ruling->expires_at != 0 && strcmp(record->topic->name, ruling->refusal.topic) == 0;
}

const char *
ruling_against(const Record *record)
{
	Ruling *rulings = self->poison.rulings;
	Ruling *end = rulings + Min(self->poison.rulings_made, MOST_RULINGS);

	/* However long it has taken to get back to the record, it must not be refused again. */
	for (Ruling *ruling = rulings; ruling < end; ruling++)
		if (memcmp(&ruling->refusal.event, &record->event, sizeof(EventPosition)) == 0)
		{
			ruling->expires_at = milliseconds_from_now(RULING_MS);
			return ruling->message;
		}
	for (Ruling *ruling = rulings; ruling < end; ruling++)
		if (covers(ruling, record))
			return psprintf("not sent, because %s", ruling->message);
	return NULL;
}

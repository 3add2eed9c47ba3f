/*
 * sent_events.h
 *		The last events that a pipeline has sent from its outbox tables, for cdc_tail().
 *
 * An event chooses its topic and does not name its table, and its row may be gone. Other outboxes
 * and producers can write to that topic too. So only its sender can say which record is whose.
 */
#ifndef OUTBOX_CDC_SHMEM_SENT_EVENTS_H
#define OUTBOX_CDC_SHMEM_SENT_EVENTS_H

#include "nodes/pg_list.h"

#include "common/record.h"
#include "shmem/sent_event_ring.h"

/* Tells a record from all that differ from it, whether it is on its way to Kafka or back. */
extern uint64 sent_event_digest(const char *topic, Bytes key, Bytes value,
								const RecordHeader *headers, int header_count);

extern void sent_events_add(SentEvents *sent, const Record *record);

/*
 * Returns copies of the table's SentEvents in a pipeline of this database, oldest first. Sets
 * "topics" to the names of their topics, each once.
 */
extern List *sent_events_of(const char *pipeline_id, Oid table, List **topics);

#endif

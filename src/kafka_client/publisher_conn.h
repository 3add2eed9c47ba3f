/*
 * publisher_conn.h
 *		Our end of the connection to a publisher. A process has at most one at a time.
 *
 * Nothing here waits. Frames are enqueued in a buffer, and move only when the caller calls
 * publisher_send() and publisher_receive(). A worker does that in its event loop, and a backend in
 * kafka_probe_await().
 */
#ifndef OUTBOX_CDC_KAFKA_CLIENT_PUBLISHER_CONN_H
#define OUTBOX_CDC_KAFKA_CLIENT_PUBLISHER_CONN_H

#include "common/record.h"
#include "kafka_client/publisher_reply.h"
#include "options/kafka_config.h"

/* A read-only view of what the publisher has said. It stays valid after publisher_close(). */
extern const PublisherState *const publisher;

/*
 * Spawns and configures a publisher, and returns its pid. The transactional id is NULL unless
 * delivery is exactly_once. The connection's memory comes from CurrentMemoryContext.
 */
extern pid_t publisher_open(const char *pipeline_name, const Options *options,
							const KafkaConfig *config, const char *transactional_id);

/* Kills the publisher, if there is one. Never raises an error. */
extern void publisher_close(void);

/* The socket to wait on, or PGINVALID_SOCKET if no publisher is open. */
extern pgsocket publisher_socket(void);

/* These move what the socket, if any, will take or give, and note any trouble in "publisher". */
extern void publisher_send(void);
extern void publisher_receive(void);

/* Tells the publisher that nothing more will come, and drops what has not been sent. */
extern void publisher_end_output(void);

extern int publisher_unsent_bytes(void);

/*
 * Enqueues a record, after declaring its topic and schemas if they are new. Returns false, with
 * FAILURE_REJECTED in "publisher", for a record so large that no broker could take it.
 */
extern bool publisher_enqueue_record(const Record *record);

/* The table of the first record that had the schema which the registry has rejected, if any. */
extern Oid publisher_rejected_schema_table(void);

/* Kafka has the records enqueued so far once publisher->records_delivered reaches this number. */
extern uint64 publisher_records_enqueued(void);

/* Whether Kafka has every record that has been enqueued. */
extern bool publisher_is_drained(void);

/*
 * Says that every transaction that ends at or before the position has been enqueued. Once Kafka has
 * those records, publisher->delivered moves there. Not for a transactional publisher.
 */
extern void publisher_enqueue_barrier(const WalPosition *position);

/* Says whether more records are about to follow, for which the publisher may then wait. */
extern void publisher_note_backlog(bool has_more);

/*
 * From publisher_hold() to publisher_release(), records and the topics and schemas that they
 * declare are kept back. Other frames, and offsets in particular, go ahead of them.
 */
extern void publisher_hold(void);
extern void publisher_release(void);
extern int publisher_held_bytes(void);
extern bool publisher_holds_declaration(void);

/* The offset must have been requested first, which names its topic and key. */
extern void publisher_enqueue_offset(const StoredOffset *offset);

/* Whether Kafka has every offset that has been enqueued. */
extern bool publisher_offset_is_stored(void);

/* The suspect record in publisher->overwritten is our own, so the offset is to be stored again. */
extern void publisher_dismiss_overwrite(void);

/*
 * Requests. Only one is open at a time, and its answer is in "publisher" once
 * publisher_has_answered() is true. protocol/frames.h says which frame answers which. Opening the
 * connection counts as a request too, which the first report of Kafka's health answers.
 */
extern void publisher_request(FrameType request, Bytes tail);
extern void publisher_request_offset(const char *pipeline_id);
extern void publisher_request_topic_check(const Topic *topic, bool holds_offsets);

/* Goes ahead of records that are held back. It creates the topic, as a record for it would. */
extern void publisher_request_topic_description(const Topic *topic);

/* Asks whether another server runs the pipeline. The offset must have been read first. */
extern void publisher_request_roll_call(bool is_adoption);

extern bool publisher_has_answered(void);

/* These are no requests, so they may overlap with one. protocol/frames.h describes them. */
extern void publisher_watch_topic(const TopicMark *mark);
extern void publisher_check_topics(uint64 number);
extern bool publisher_has_checked_topics(void);

/* For topic_reader.c: these have topics read back, given our names for them. */
extern void publisher_read_topics(List *topics, int64 last_offsets);
extern void publisher_read_on(void);

/* Frees the frame at publisher->oldest_kept. If it had records, the publisher may send more. */
extern void publisher_finish_oldest_kept(void);

/* The topic for the pipeline's offset. Its name is NULL if the pipeline stores none. */
extern Topic publisher_offset_topic(void);

/* Between our name for a topic or a subject, and the one that Kafka or the registry has. */
extern const char *publisher_add_shadow_prefix(const char *name);
extern const char *publisher_strip_shadow_prefix(const char *name);

#endif

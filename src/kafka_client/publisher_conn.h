/*
 * publisher_conn.h
 *		Our end of the socket to a publisher. A process has one at a time. Nothing here waits.
 */
#ifndef OUTBOX_CDC_KAFKA_CLIENT_PUBLISHER_CONN_H
#define OUTBOX_CDC_KAFKA_CLIENT_PUBLISHER_CONN_H

#include "common/clock.h"
#include "common/record.h"
#include "options/kafka_client.h"
#include "protocol/frames.h"

#define LINK_TEXT_SIZE 512
#define LINK_INPUT_SIZE 16384

typedef enum KafkaHealth
{
	KAFKA_UNKNOWN,
	KAFKA_REACHABLE,
	KAFKA_UNREACHABLE,
} KafkaHealth;

/* What the publisher has said so far. Texts are ASCII. */
typedef struct PublisherState
{
	const char *name; /* of the pipeline */
	const Options *options;
	pid_t pid;
	pgsocket socket; /* PGINVALID_SOCKET unless the link is open */
	bool transactional;
	Instant last_heard;
	bool gone;
	FailureFrame failure; /* if its kind is not 0 */
	char failure_detail[LINK_TEXT_SIZE];
	Refusal refusal; /* with FAILURE_REFUSED */
	KafkaHealth health;
	char health_detail[LINK_TEXT_SIZE];
	RegistryWaitFrame registry;
	char registry_detail[LINK_TEXT_SIZE];

	WalPosition delivered; /* every transaction that ends at or before this is in Kafka */
	EventPosition last_event;
	uint64 records_delivered;
	uint64 bytes_delivered;

	OffsetFrame found; /* once its search is not 0 */
	uint64 offsets_stored;
	OverwrittenFrame overwritten; /* the last that was suspect, until the worker has judged it */
	bool must_store_again;		  /* another record has followed our last offset */
	bool has_connector_offset;
	ConnectorOffset connector_offset;

	uint64 broker_reports;
	int broker_count;
	BrokerFigures brokers[MAX_REPORTED_BROKERS];

	uint64 findings;
	FindingFrame finding; /* the latest */
	char finding_detail[LINK_TEXT_SIZE];

	size_t input_length;
	char input[LINK_INPUT_SIZE]; /* the start of a frame that has not all arrived */
} PublisherState;

extern PublisherState publisher;

/* Spawns a publisher. The id may be NULL. The link's memory comes from CurrentMemoryContext. */
extern void link_open(const char *pipeline_name, const Options *options, const KafkaClient *client,
					  const char *transactional_id);

/* Kills the publisher, if there is one. Never raises an error. */
extern void link_close(void);

/* Returns false, with the failure in "publisher", for a record that no broker could take. */
extern bool link_put_record(const Record *record);

/*
 * From link_hold() to link_release(), records and what they declare are kept back. Other frames go
 * ahead of them.
 */
extern void link_hold(void);
extern void link_release(void);
extern int link_held_bytes(void);
extern bool link_holds_declaration(void);

/* Says that every transaction that ends at or before the position has been put. */
extern void link_put_barrier(const WalPosition *position);

/* Its name is NULL if the pipeline stores no offsets. */
extern Topic offset_topic_of(const Options *options);

/* Answered in publisher.found and publisher.finding. */
extern void link_put_offset_request(const Topic *topic, const char *key);
extern void link_put_inspection(const Topic *topic, bool holds_offsets);

/* Follows the answer to the request for the offset. Answered in publisher.finding. */
extern void link_put_roll_call(bool is_adoption);

extern void link_put_offset(const StoredOffset *offset);
extern bool link_offset_is_stored(void);

extern int link_unsent_bytes(void);

/* Kafka has them all once publisher.records_delivered is as large. */
extern uint64 link_records_put(void);

/* Whether Kafka has every record that has been put. */
extern bool link_is_drained(void);

/* These move what the socket will take or give. They note trouble in "publisher". */
extern void link_send(void);
extern void link_receive(void);

extern void link_put_frame(FrameType type, const void *fixed, size_t size, const char *tail,
						   size_t tail_size);

/* The name of a topic or a subject as Kafka or the registry is to have it. */
extern const char *link_shadowed(const char *name);
extern const char *link_unshadowed(const char *name);

/* For link_output.c. Each is declared only once, and keeps the handle that is returned. */
extern void link_start_topics(void);
extern uint32 link_declare_topic(const Topic *topic);
extern void link_put_registry(const RegistryOptions *registry);
extern uint32 link_declare_schema(Bytes definition);

#endif

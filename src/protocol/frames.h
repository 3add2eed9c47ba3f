/*
 * frames.h
 *		What the worker and its publisher say to each other over their socket.
 *
 * A frame is a FrameHeader, the fixed part of its type, and perhaps a tail. Both ends run on one
 * machine, so numbers are in its byte order; nothing is aligned, so readers use memcpy().
 * The publisher acts on frames in order, but an offset does not wait for a schema to be registered.
 *
 * With a transactional id there are no barriers. Each offset then waits its turn, and commits the
 * records before it, which count as delivered only from then on.
 */
#ifndef OUTBOX_CDC_FRAMES_H
#define OUTBOX_CDC_FRAMES_H

#include "protocol/broker_stats.h"
#include "protocol/connector_offset.h"
#include "protocol/position.h"
#include "protocol/rejection.h"

/* A running server keeps its old library after an upgrade, but spawns the new publisher. */
#define PROTOCOL_VERSION 3

#define PUBLISHER_PROGRAM "outbox_cdc_publisher"
#define PUBLISHER_SOCKET 0

#define RECORD_MAX_SIZE 1000000000
#define FRAME_MAX_LENGTH (RECORD_MAX_SIZE + 10000000)
#define FRAME_MAX_RECORD_HEADERS 128
#define FRAME_NULL (-1)
#define PARTITION_BY_KEY (-1)
#define TIMESTAMP_OF_SENDING 0
#define NO_SCHEMA 0
#define TOPIC_PROPERTIES_SIZE 2048
#define TRANSACTIONAL_ID_SIZE 320
#define MAX_PRODUCERS 32

/* What has a schema starts with a zero byte and the schema's id, which the publisher fills in. */
#define WIRE_PREFIX_SIZE 5

/* The publisher reports its health at least this often. */
#define HEALTH_INTERVAL_MS 5000

typedef enum FrameType
{
	/* To the publisher */
	FRAME_CONFIGURE = 1,
	FRAME_TOPIC,
	FRAME_RECORDS,
	FRAME_BARRIER,
	FRAME_READ_OFFSET,
	FRAME_WRITE_OFFSET,
	FRAME_PROBE_TOPIC,
	FRAME_REGISTRY,
	FRAME_SCHEMA,
	FRAME_PROBE_REGISTRY,
	FRAME_FENCE,
	FRAME_PROBE_TRANSACTIONS,
	FRAME_READ_CONNECTOR_OFFSET,
	FRAME_ROLL_CALL,

	/* To the worker; the first keeps its number and layout in every version */
	FRAME_FAILURE = 64,
	FRAME_DELIVERED,
	FRAME_HEALTH,
	FRAME_LOG,
	FRAME_OFFSET,
	FRAME_OFFSET_STORED,
	FRAME_BROKERS,
	FRAME_PROBE_RESULT,
	FRAME_REJECTION,
	FRAME_REGISTRY_WAIT,
	FRAME_CONNECTOR_OFFSET,
	FRAME_OVERWRITTEN,
} FrameType;

typedef struct FrameHeader
{
	uint32_t type;
	uint32_t length; /* of what follows */
} FrameHeader;

/* The first frame. Tail: librdkafka property names and values, each ending in a NUL. */
typedef struct ConfigureFrame
{
	uint32_t protocol_version;
	uint32_t queue_limit; /* unacknowledged bytes at which the publisher stops reading */
	uint32_t max_producers;
	uint32_t server_pid;						  /* the postmaster's */
	uint64_t server_started;					  /* when, on any clock */
	char transactional_id[TRANSACTIONAL_ID_SIZE]; /* or empty */
} ConfigureFrame;

/*
 * FRAME_TOPIC declares the next topic handle, counting from 1, and creates the topic if need be.
 * FRAME_PROBE_TOPIC only asks whether that would work. Tail: the topic's name.
 *
 * FRAME_READ_OFFSET creates the offset topic likewise, and is answered with FRAME_OFFSET. Tail: the
 * topic's name, a NUL, and the pipeline's key. FRAME_WRITE_OFFSET, a StoredOffset, may then follow;
 * each is answered with an empty FRAME_OFFSET_STORED.
 *
 * With a transactional id, that first offset may be one that is never committed. It only tells
 * whose the pipeline is. The empty FRAME_FENCE then fences that producer, and gets the true
 * one.
 */
typedef struct TopicFrame
{
	int32_t partitions; /* 0 for the broker's default */
	int32_t replicas;
	uint64_t holds_offsets; /* and so must be compacted */

	/* Names and values, each ending in a NUL, up to an empty name. */
	char properties[TOPIC_PROPERTIES_SIZE];
} TopicFrame;

/*
 * FRAME_REGISTRY is these texts, each ending in a NUL and empty if it is unset. FRAME_SCHEMA may
 * then declare the next schema handle, counting from 1. It is a subject, a NUL, and an Avro schema.
 */
typedef enum RegistrySetting
{
	REGISTRY_URLS,
	REGISTRY_USER,
	REGISTRY_PASSWORD_FILE,
	REGISTRY_CA_FILE,
	REGISTRY_SETTING_COUNT,
} RegistrySetting;

/* FRAME_RECORDS holds any number of records, as record_layout.h describes them. */

/* FRAME_BARRIER is a WalPosition: every transaction that ends by then is in earlier frames. */

/* Kafka has acknowledged every record before this barrier, and up to this event. */
typedef struct DeliveredFrame
{
	WalPosition barrier;
	EventPosition last_event;
	uint64_t records; /* acknowledged since the last such frame */
	uint64_t bytes;
} DeliveredFrame;

/* Tail: what is wrong, in words. */
typedef struct HealthFrame
{
	uint32_t reachable;
} HealthFrame;

/* Whether records are held up by the schema registry. Tail: why, in words. */
typedef struct RegistryWaitFrame
{
	uint32_t waiting;
} RegistryWaitFrame;

typedef enum OffsetSearch
{
	OFFSET_FOUND = 1,
	OFFSET_ABSENT, /* the whole topic was read; a timeout is never reported as this */
	OFFSET_UNREADABLE,
} OffsetSearch;

typedef struct OffsetFrame
{
	uint32_t search;
	uint32_t transaction_timeout_ms;
	StoredOffset offset;
} OffsetFrame;

/*
 * FRAME_ROLL_CALL may follow the first FRAME_OFFSET. It asks whether another server is running the
 * pipeline, and is answered with a FRAME_PROBE_RESULT that is usable if none is.
 */
typedef struct RollCallFrame
{
	uint32_t is_adoption; /* the call is then made even if the offset names no writer */
} RollCallFrame;

/*
 * The newest record with our key is no longer ours, so the offset must be stored again. A writer
 * that is known to have taken the pipeline over is reported as FAILURE_DISPLACED instead.
 */
typedef struct OverwrittenFrame
{
	uint64_t is_suspect; /* it names no writer, and only its content can tell whose it is */
	StoredOffset offset;
} OverwrittenFrame;

/*
 * FRAME_READ_CONNECTOR_OFFSET is Kafka Connect's offset topic, a connector's name and its
 * topic.prefix, each ending in a NUL. FRAME_CONNECTOR_OFFSET, a ConnectorOffset, answers it.
 */

/* FRAME_BROKERS is any number of BrokerStats. */

/* Answers FRAME_PROBE_TOPIC and the other, empty, inspections. Tail: the finding in words. */
typedef struct ProbeResultFrame
{
	uint32_t usable;
} ProbeResultFrame;

typedef enum FailureKind
{
	FAILURE_PROTOCOL = 1,
	FAILURE_CONFIGURATION,
	FAILURE_KAFKA,	  /* a new publisher may do better */
	FAILURE_REJECTED, /* follows FRAME_REJECTION, which is a Rejection */
	FAILURE_OFFSET_TOPIC,
	FAILURE_TLS_FILES,
	FAILURE_SCHEMA,
	FAILURE_TRANSACTION, /* whether it was committed is for a new publisher to find out */
	FAILURE_FENCED,
	FAILURE_DISPLACED, /* another server has written the offset */
} FailureKind;

/* No more records are produced after this. Tail: the cause, in words, with no row data. */
typedef struct FailureFrame
{
	uint64_t kind;
} FailureFrame;

/* FRAME_LOG is only a tail: a line for the server log. */

#endif

/*
 * frames.h
 *		What the worker and its publisher say to each other over their socket.
 *
 * A frame is a FrameHeader, the fixed part of its type, and perhaps a tail. Both ends run on one
 * machine, so numbers are in its byte order. Nothing is aligned, so readers must use memcpy().
 *
 * The publisher acts on frames in the order in which they were sent. The one exception is that,
 * under at_least_once, an offset does not wait for a schema to be registered.
 *
 * Under exactly_once, which a transactional id selects, there are no barriers. Each offset commits
 * the records before it, and they count as delivered only from then on.
 *
 * src/publisher/README.md says in which stage the publisher accepts which frame.
 */
#ifndef OUTBOX_CDC_FRAMES_H
#define OUTBOX_CDC_FRAMES_H

#include "protocol/broker_stats.h"
#include "protocol/connector_offset.h"
#include "protocol/position.h"
#include "protocol/rejection.h"
#include "protocol/topic_mark.h"

/*
 * A running server keeps its old library after an upgrade, but spawns the new publisher. So raise
 * this whenever the number or the layout of a frame differs from that of the last release.
 */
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

/* A key or value with a schema starts with a zero byte and the id, which the publisher fills in. */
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
	FRAME_DESCRIBE_TOPIC,
	FRAME_READ_TOPICS,
	FRAME_READ_ON,
	FRAME_RECORDS_TAKEN,
	FRAME_FIND_SCHEMA,
	FRAME_FIND_SCHEMA_ID,
	FRAME_WATCH_TOPIC,
	FRAME_CHECK_TOPICS,
	FRAME_BACKLOG,

	/* To the worker. FRAME_FAILURE reports a wrong version, so it is the same in every version. */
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
	FRAME_TOPIC_DESCRIPTION,
	FRAME_ENDS_FIXED,
	FRAME_STORED_RECORDS,
	FRAME_ENDS_REACHED,
	FRAME_READ_WAIT,
	FRAME_SCHEMA_FOUND,
	FRAME_TOPIC_MARKED,
	FRAME_TOPIC_LOST,
	FRAME_TOPICS_CHECKED,
	FRAME_LOGIN,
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
	uint64_t server_started;					  /* when it started, on any clock */
	char transactional_id[TRANSACTIONAL_ID_SIZE]; /* empty under at_least_once */
} ConfigureFrame;

/*
 * FRAME_TOPIC declares the next topic handle, counting from 1, and creates the topic if need be.
 * FRAME_PROBE_TOPIC only asks whether that would work. Tail: the topic's name.
 *
 * FRAME_READ_OFFSET creates the offset topic likewise, and is answered with FRAME_OFFSET. Tail: the
 * topic's name, a NUL, and the pipeline's key. FRAME_WRITE_OFFSET, a StoredOffset, may then follow;
 * each is answered with an empty FRAME_OFFSET_STORED.
 *
 * Under exactly_once, that first FRAME_OFFSET may hold an offset that is never committed, so the
 * worker uses it only to check that the pipeline is its own. It then sends the empty FRAME_FENCE,
 * which fences the previous producer and is answered with the committed offset.
 */
typedef struct TopicFrame
{
	int32_t partitions; /* 0 for the broker's default */
	int32_t replicas;
	uint64_t holds_offsets; /* if so, the topic must be compacted */

	/* Names and values, each ending in a NUL, up to an empty name. */
	char properties[TOPIC_PROPERTIES_SIZE];
} TopicFrame;

typedef enum TopicCompaction
{
	COMPACTION_UNKNOWN, /* the broker will not say, as when an ACL forbids DescribeConfigs */
	COMPACTION_OFF,
	COMPACTION_ON, /* alone, or together with deletion */
} TopicCompaction;

/* FRAME_TOPIC_DESCRIPTION answers FRAME_DESCRIBE_TOPIC, which has the layout of FRAME_TOPIC. */
typedef struct TopicDescription
{
	int32_t partitions; /* 0 if we may not use the topic */
	uint32_t compaction;
} TopicDescription;

/* FRAME_REGISTRY is these texts, each ending in a NUL and empty if it is unset or false. */
typedef enum RegistrySetting
{
	REGISTRY_URLS,
	REGISTRY_USER,
	REGISTRY_PASSWORD_FILE,
	REGISTRY_TOKEN_FILE,
	REGISTRY_LOGICAL_CLUSTER,
	REGISTRY_IDENTITY_POOL,
	REGISTRY_CA_FILE,
	REGISTRY_KEYSTORE,
	REGISTRY_KEYSTORE_IS_PKCS12,
	REGISTRY_KEYSTORE_PASSWORD_FILE,
	REGISTRY_AUTO_REGISTER,
	REGISTRY_SETTING_COUNT,
} RegistrySetting;

/*
 * FRAME_SCHEMA may follow that, and declares the next schema handle, counting from 1. Tail: a
 * subject, a NUL, and an Avro schema.
 */
typedef struct SchemaFrame
{
	uint32_t is_key;
} SchemaFrame;

/* FRAME_RECORDS holds any number of records, as record_layout.h describes them. */

/* FRAME_BACKLOG: whether the worker has more records at hand, until the next such frame. */
typedef struct BacklogFrame
{
	uint32_t has_more;
} BacklogFrame;

/* FRAME_BARRIER is a WalPosition. Every transaction that ends by then is in earlier frames. */

/* FRAME_DELIVERED: Kafka has every record before this barrier, and every one up to this event. */
typedef struct DeliveredFrame
{
	WalPosition barrier;
	EventPosition last_event;
	uint64_t records; /* acknowledged since the last such frame */
	uint64_t bytes;
	uint64_t batch_size; /* what one round trip may now carry to a partition */
} DeliveredFrame;

/* What the brokers have said that explains why they are slow, or take nothing. */
typedef enum KafkaObstacle
{
	OBSTACLE_UNKNOWN, /* or there is none */
	OBSTACLE_LOGIN,
	OBSTACLE_REPLICAS, /* fewer are in sync than min.insync.replicas */
	OBSTACLE_QUOTA,	   /* Kafka still counts as reachable, since records get through in the end */
} KafkaObstacle;

/* FRAME_HEALTH. Tail: what is wrong, in words. */
typedef struct HealthFrame
{
	uint32_t reachable;
	uint32_t obstacle;
} HealthFrame;

/* FRAME_REGISTRY_WAIT says whether the schema registry holds records up. Tail: why, in words. */
typedef struct RegistryWaitFrame
{
	uint32_t waiting;
	uint32_t lacks_schema; /* it answers, but we may not register what it lacks */
} RegistryWaitFrame;

/* FRAME_LOGIN is sent when either part changes. Tail: why renewing fails, or nothing. */
typedef struct LoginFrame
{
	uint32_t lacks_token; /* or a Kerberos ticket; one that has expired does not count */
} LoginFrame;

typedef enum OffsetSearch
{
	OFFSET_FOUND = 1,
	OFFSET_ABSENT, /* the whole topic was read; a timeout is never reported as this */
	OFFSET_UNREADABLE,
} OffsetSearch;

/* FRAME_OFFSET. Its offset is valid only with OFFSET_FOUND. */
typedef struct OffsetFrame
{
	uint32_t search;
	uint32_t transaction_timeout_ms;
	StoredOffset offset;

	/* The newest offset that names its writer, or zeros. One that was edited by hand names none. */
	StoredOffset last_claimed;
	uint64_t has_other_keys; /* complete only if there is no such offset */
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
 * FRAME_OVERWRITTEN says that the newest record with our key is no longer ours, so the worker must
 * store its offset again. A writer with a better claim is reported as FAILURE_DISPLACED instead.
 */
typedef struct OverwrittenFrame
{
	uint64_t is_suspect; /* the record names no writer, so only its content can tell whose it is */
	StoredOffset offset; /* valid only if it is suspect */
} OverwrittenFrame;

/*
 * FRAME_READ_CONNECTOR_OFFSET is Kafka Connect's offset topic, a connector's name and its
 * topic.prefix, each ending in a NUL. FRAME_CONNECTOR_OFFSET, a ConnectorOffset, answers it.
 */

/*
 * FRAME_READ_TOPICS is an int64_t and the names of topics, each ending in a NUL. The publisher
 * reads them back, and sends FRAME_ENDS_FIXED, any number of FRAME_STORED_RECORDS, and
 * FRAME_ENDS_REACHED. The empty FRAME_READ_ON may then ask for the same again, from those ends to
 * new ones. The number is READ_WHOLE_TOPICS, or how many offsets to read at the end of each
 * partition. Only in the second case do the records have their headers.
 *
 * The two frames about ends have a byte of TopicFlags for each topic.
 * stored_record.h has the layout of the records. FRAME_READ_WAIT is only a tail: what
 * holds the reading up, in words.
 *
 * FRAME_RECORDS_TAKEN is a uint64_t, the length of a FRAME_STORED_RECORDS that has been used up.
 * The publisher sends no records while this many bytes of them are outstanding. So an answer can be
 * fetched from behind them with a bounded amount of memory.
 */
#define READ_WHOLE_TOPICS 0
#define READ_AHEAD_BYTES ((uint64_t) 1024 * 1024)

typedef enum TopicFlags
{
	TOPIC_LACKS_OLD_RECORDS = 1,
	TOPIC_HAS_SEVERAL_PARTITIONS = 2,
	TOPIC_HAS_SKIPPED_RECORDS = 4, /* before the offsets that were asked for */
} TopicFlags;

typedef enum SchemaSearch
{
	SCHEMA_FOUND = 1,
	SCHEMA_ABSENT,
	SCHEMA_UNANSWERED,
} SchemaSearch;

/*
 * FRAME_SCHEMA_FOUND answers FRAME_FIND_SCHEMA, which is an id as an int32_t, and
 * FRAME_FIND_SCHEMA_ID, which is like the tail of FRAME_SCHEMA. Tail: the schema, or why there is
 * no answer.
 */
typedef struct SchemaFoundFrame
{
	uint32_t search;
	int32_t id;
} SchemaFoundFrame;

/*
 * FRAME_WATCH_TOPIC, FRAME_TOPIC_MARKED and FRAME_TOPIC_LOST are each a TopicMark. The first has
 * the publisher watch a topic, or replaces its mark. The others may then come at any time.
 *
 * FRAME_CHECK_TOPICS, a uint64_t that only grows, has the watched topics checked at once. What that
 * finds is followed by FRAME_TOPICS_CHECKED with the same number, even if Kafka has not answered.
 */

/* FRAME_BROKERS is any number of BrokerStats. */

/* What decides whether a topic can lose a record that Kafka has acknowledged. */
typedef struct TopicDurability
{
	int32_t brokers;  /* in the cluster */
	int32_t replicas; /* of the partition with the fewest; 0 if the topic was not found */
	int32_t in_sync;  /* likewise */

	/* Its settings, if we may read them. One that the brokers do not have is 0. */
	int32_t has_settings;
	int32_t min_in_sync;
	int32_t elects_unclean;
} TopicDurability;

/*
 * FRAME_PROBE_RESULT answers a roll call, FRAME_PROBE_TOPIC, and the other two probes, which are
 * empty frames. Tail: the result, in words.
 */
typedef struct ProbeResultFrame
{
	uint32_t usable;
	TopicDurability durability; /* only for FRAME_PROBE_TOPIC */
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
	FAILURE_TRANSACTION, /* the next publisher finds out whether it was committed */
	FAILURE_FENCED,		 /* another producer has our transactional id */
	FAILURE_DISPLACED,	 /* another server has written the offset */
	FAILURE_READ_DENIED, /* an ACL forbids reading a topic back */
	FAILURE_TOPIC_CREATION,
	FAILURE_THROTTLED,
	FAILURE_CODEC,
	FAILURE_REQUEST_SIZE,  /* follows a FRAME_REJECTION with nothing but any smaller_batch */
	FAILURE_KSQLDB_SCHEMA, /* FAILURE_SCHEMA, because ksqlDB has registered one of its own */
} FailureKind;

/* FRAME_FAILURE. No record is produced after it. Tail: the cause, in words, with no row data. */
typedef struct FailureFrame
{
	uint64_t kind;
} FailureFrame;

/* FRAME_LOG is only a tail: a line for the server log. */

#endif

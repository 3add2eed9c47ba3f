/*
 * frames.h
 *		What the worker and its publisher say to each other over their socket.
 *
 * A frame is a FrameHeader, the fixed part of its type, and perhaps a tail. Both ends run on one
 * machine, so numbers are in its byte order; nothing is aligned, so readers use memcpy().
 * The publisher acts on frames in order.
 */
#ifndef OUTBOX_CDC_FRAMES_H
#define OUTBOX_CDC_FRAMES_H

#include <stdint.h>

/* A running server keeps its old library after an upgrade, but spawns the new publisher. */
#define PROTOCOL_VERSION 1

#define PUBLISHER_PROGRAM "outbox_cdc_publisher"
#define PUBLISHER_SOCKET 0

#define RECORD_MAX_SIZE 1000000000
#define FRAME_MAX_LENGTH (RECORD_MAX_SIZE + 10000000)
#define FRAME_MAX_RECORD_HEADERS 64
#define FRAME_NULL (-1)

/* The publisher reports its health at least this often. */
#define HEALTH_INTERVAL_MS 5000

typedef enum FrameType
{
	/* To the publisher */
	FRAME_CONFIGURE = 1,
	FRAME_TOPIC,
	FRAME_RECORDS,
	FRAME_BARRIER,

	/* To the worker; the first keeps its number and layout in every version */
	FRAME_FAILURE = 64,
	FRAME_DELIVERED,
	FRAME_HEALTH,
	FRAME_LOG,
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
} ConfigureFrame;

/* Declares the next topic handle, counting from 1, and creates the topic. Tail: its name. */
typedef struct TopicFrame
{
	int32_t partitions; /* 0 for the broker's default */
	int32_t replicas;
} TopicFrame;

typedef struct EventPosition
{
	uint64_t commit_lsn;
	uint64_t ordinal;
} EventPosition;

/* FRAME_RECORDS holds any number of these, each followed by its key, value and headers. */
typedef struct RecordPrefix
{
	EventPosition event;
	uint32_t topic;
	int32_t key_length;	  /* or FRAME_NULL */
	int32_t value_length; /* or FRAME_NULL */
	uint32_t header_count;
} RecordPrefix;

/* Followed by the name and the value. */
typedef struct RecordHeaderPrefix
{
	int32_t name_length;
	int32_t value_length; /* or FRAME_NULL */
} RecordHeaderPrefix;

/* Every transaction that ends at or before this position is wholly in earlier frames. */
typedef struct BarrierFrame
{
	uint64_t lsn;
} BarrierFrame;

/* Kafka has acknowledged every record before this barrier. */
typedef struct DeliveredFrame
{
	BarrierFrame barrier;
	uint64_t records; /* acknowledged since the last such frame */
	uint64_t bytes;
} DeliveredFrame;

/* Tail: what is wrong, in words. */
typedef struct HealthFrame
{
	uint32_t reachable;
} HealthFrame;

typedef enum FailureKind
{
	FAILURE_PROTOCOL = 1,
	FAILURE_CONFIGURATION,
	FAILURE_KAFKA,	   /* a new publisher may do better */
	FAILURE_TOO_LARGE, /* this and the next name an event that Kafka will never take */
	FAILURE_REJECTED,
} FailureKind;

/* The publisher's last frame. Tail: the cause, in words, with no row data. */
typedef struct FailureFrame
{
	uint64_t kind;
	EventPosition event;
} FailureFrame;

/* FRAME_LOG is only a tail: a line for the server log. */

#endif

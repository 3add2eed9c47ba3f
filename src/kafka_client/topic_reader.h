/*
 * topic_reader.h
 *		Reads topics back from Kafka, through a publisher of the calling process's own.
 *
 * It reads committed records only, up to a fixed end in every partition. Each partition's records
 * come in their order. A topic that does not exist reads as empty, and is not created. The
 * reader belongs to no transaction, and its memory is bounded.
 */
#ifndef OUTBOX_CDC_KAFKA_CLIENT_TOPIC_READER_H
#define OUTBOX_CDC_KAFKA_CLIENT_TOPIC_READER_H

#include "nodes/pg_list.h"

#include "common/record.h"
#include "options/option_table.h"

typedef enum TopicRead
{
	TOPIC_READ_WAITING, /* nothing has come within the timeout; Kafka may be away */
	TOPIC_READ_RECORD,
	TOPIC_READ_END,	   /* every record before the ends has been returned */
	TOPIC_READ_DENIED, /* Kafka's ACLs do not allow it */
	TOPIC_READ_FAILED, /* another reader may do better */
} TopicRead;

/* A record in Kafka. Its bytes are valid until the next call of topic_reader_next(). */
typedef struct StoredRecord
{
	int topic; /* its index in the list given to topic_reader_open() */
	int32 partition;
	int64 offset;
	int64 timestamp; /* in milliseconds since 1970 */
	Bytes key;
	Bytes value;
	Bytes headers; /* packed; empty under READ_WHOLE_TOPICS */
} StoredRecord;

/* Returns its RecordHeaders, which point into it. */
extern List *stored_record_headers(const StoredRecord *record);

/*
 * The topics are our names for them, as C strings without topic.shadow.prefix, and each is listed
 * once. The options must last until topic_reader_close(). Never waits for Kafka. The last argument
 * is READ_WHOLE_TOPICS, or how many offsets to read at the end of each partition.
 */
extern void topic_reader_open(const char *pipeline_name, const Options *options, List *topics,
							  int64 last_offsets);

/* Never raises an error, and may be called if no reader is open. */
extern void topic_reader_close(void);

/* Waits for at most the timeout, which may be 0. A set latch ends the wait, and is reset. */
extern TopicRead topic_reader_next(StoredRecord *record, long timeout_ms);

/*
 * Whether the ends have been fixed, which topic_reader_next() brings about. Every record that Kafka
 * had acknowledged before topic_reader_open() or topic_reader_extend() is before them, and none
 * that is produced after this has returned true.
 */
extern bool topic_reader_has_ends(void);

/* After TOPIC_READ_END: reads on to the ends that the topics have now, in new partitions too. */
extern void topic_reader_extend(void);

/*
 * Whether retention, or someone, has deleted records of a topic other than by compaction. It is
 * known with the ends, but may still turn true until TOPIC_READ_END.
 */
extern bool topic_reader_lacks_old_records(int topic);

/* These are known with the ends. The second says that a partition has more than last_offsets. */
extern bool topic_reader_has_several_partitions(int topic);
extern bool topic_reader_has_skipped_records(int topic);

/* Why it waits, was denied or has failed, in words. After a denial it names the grant. */
extern const char *topic_reader_trouble(void);

/*
 * These ask the schema registry, and may be called between calls of topic_reader_next() without
 * harm to the last record. They remember each answer, and raise an error if there is none within a
 * few seconds. The first returns NULL for an id that the registry does not know. The second takes
 * the definition of a RecordSchema and registers nothing; it returns -1 if the registry lacks it.
 */
extern const char *topic_reader_schema_of(int32 id);
extern int32 topic_reader_id_of(Bytes definition);

#endif

/*
 * key_join.h
 *		Joins a topic's records with a table's rows by key, in bounded memory.
 */
#ifndef OUTBOX_CDC_COMPARE_KEY_JOIN_H
#define OUTBOX_CDC_COMPARE_KEY_JOIN_H

#include "common/temp_file.h"
#include "compare/row_reader.h"
#include "kafka_client/topic_reader.h"

/* A table has its own topic, and perhaps topic.shared. */
#define MOST_TOPICS 2

/* Stands for a key's bytes in one topic. No two keys are likely ever to share one. */
typedef struct KeyHash
{
	uint64 high;
	uint64 low;
} KeyHash;

typedef struct KeyCounts
{
	int64 missing;
	int64 different;
	int64 foreign; /* keys that have no row, and are not ours to delete */
} KeyCounts;

/* A key of ours that is live in a partition and has no row. */
typedef struct LostKey
{
	int topic;
	int32 partition;
	int64 timestamp; /* of its last record there */
	bool is_repeat;	 /* the same key has been listed for another partition */
	Bytes key;
} LostKey;

/* What a join has found so far. It is complete once key_join_step() has returned false. */
typedef struct JoinResult
{
	KeyCounts counts[MOST_TOPICS];
	TempFile differing; /* the KeyHash of each missing or different row */
	TempFile lost;		/* see lost_key_append() */
} JoinResult;

typedef struct KeyJoin KeyJoin;

/* The join is in CurrentMemoryContext. Close it before that goes; closing raises no error. */
extern KeyJoin *key_join_create(void);
extern void key_join_close(KeyJoin *join);

extern KeyHash key_join_hash(int topic, Bytes key);

/*
 * Records come in the order of each partition, and rows in any order. A record "in the tail" was
 * written while the table was being read, so its key is left to the stream.
 */
extern void key_join_add_record(KeyJoin *join, const StoredRecord *record, RowSummary summary,
								bool is_in_tail);
extern void key_join_add_row(KeyJoin *join, KeyHash key, uint64 digest);

/* Once all has been added: does a small part of the work, and returns whether more remains. */
extern bool key_join_step(KeyJoin *join);
extern JoinResult *key_join_result(KeyJoin *join);

/* A list of lost keys in a file. The second moves the offset on; its key lasts until the next. */
extern void lost_key_append(TempFile *file, const LostKey *lost);
extern LostKey lost_key_read(TempFile *file, int64 *offset);

/* Prepares a file for such a list. */
extern void key_join_init_file(TempFile *file);

#endif

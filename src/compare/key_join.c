/*
 * key_join.c
 *		Joins a topic's records with a table's rows by key, in bounded memory.
 *
 * This is a partitioned hash join. Both sides are spread over buckets on disk by the hash of the
 * key, and then each bucket is joined in memory. One that has too many keys for that is spread over
 * buckets again, by the hash's next bits. A tuplesort cannot be used, because its files do not
 * outlive a transaction, and the reader must go on running transactions meanwhile.
 *
 * A bucket keeps the order in which its entries were added, so the last entry of a key from one
 * Kafka partition is that key's last record there. A key is in several partitions if the topic has
 * gained some. Its latest record then stands for the row, and if there is no row, it is lost in
 * each partition where it is live.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "compare/key_join.h"

#define BITS_PER_LEVEL 8
#define FAN_OUT (1 << BITS_PER_LEVEL)
#define DEEPEST_LEVEL (64 / BITS_PER_LEVEL - 1)

/* With this, the buffers of all buckets take 8 MB. */
#define BLOCK_SIZE (16 * 1024)

/* A bucket's keys take this share of maintenance_work_mem, up to a size that stays in the cache. */
#define SHARE_OF_MEMORY 8
#define MOST_BUCKET_KB (8 * 1024)

typedef enum EntryKind
{
	ENTRY_DELETED,
	ENTRY_LIVE,
	ENTRY_FOREIGN, /* live, and not ours to delete */
	ENTRY_IN_TAIL,
} EntryKind;

/* A record in a bucket. An ENTRY_LIVE is followed by its key, and padding. */
typedef struct RecordEntry
{
	KeyHash key;
	uint64 digest;
	int64 timestamp;
	int32 partition;
	int32 key_length;
	uint32 truncates; /* how many "t" events precede it in its topic */
	uint8 kind;
} RecordEntry;

typedef struct RowEntry
{
	KeyHash key;
	uint64 digest;
} RowEntry;

typedef struct Bucket
{
	int level; /* how many times its entries have been spread before */
	TempFile records;
	TempFile rows;
} Bucket;

/* A key's last record in one Kafka partition. */
typedef struct LastRecord
{
	uint64 digest;
	int64 timestamp;
	int64 offset; /* of its entry */
	int32 partition;
	uint8 kind;
	struct LastRecord *next; /* for another partition */
} LastRecord;

typedef struct KeyState
{
	KeyHash key;
	LastRecord last;
	char status; /* the hash table's */
	bool is_in_tail;
	bool has_row;
	bool has_equal_row; /* with message.key.columns, rows can share a key; one of them will do */
	bool is_listed;		/* as lost */
} KeyState;

#define SH_PREFIX key_states
#define SH_ELEMENT_TYPE KeyState
#define SH_KEY_TYPE KeyHash
#define SH_KEY key
#define SH_HASH_KEY(table, hash) ((uint32) ((hash).low >> 32))
#define SH_EQUAL(table, a, b) ((a).high == (b).high && (a).low == (b).low)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct TopicTruncates
{
	uint32 count;
	bool is_in_tail; /* then all of the topic is the stream's */
} TopicTruncates;

struct KeyJoin
{
	MemoryContext context;
	MemoryContext bucket_context;
	Bucket *input; /* the FAN_OUT buckets that entries are added to; NULL once the join has begun */
	List *buckets; /* all that have yet to be joined, the next one last */
	TopicTruncates truncates[MOST_TOPICS];
	JoinResult result;
};

void
key_join_init_file(TempFile *file)
{
	temp_file_init(file, BLOCK_SIZE,
				   "a comparison keeps the keys of the topic and the table in files, which would "
				   "take more than half of the free disk space; make room");
}

/* Returns an array of FAN_OUT new buckets, which are the next to be joined. */
static Bucket *
add_buckets(KeyJoin *join, int level)
{
	MemoryContext previous = MemoryContextSwitchTo(join->context);
	Bucket *buckets = palloc(FAN_OUT * sizeof(Bucket));

	for (Bucket *bucket = buckets; bucket < buckets + FAN_OUT; bucket++)
	{
		bucket->level = level;
		key_join_init_file(&bucket->records);
		key_join_init_file(&bucket->rows);
		join->buckets = lappend(join->buckets, bucket);
	}
	MemoryContextSwitchTo(previous);
	return buckets;
}

static inline Bucket *
bucket_for(Bucket *buckets, KeyHash key)
{
	return &buckets[(key.high >> (buckets->level * BITS_PER_LEVEL)) % FAN_OUT];
}

static void
end_writing(Bucket *buckets)
{
	for (Bucket *bucket = buckets; bucket < buckets + FAN_OUT; bucket++)
	{
		temp_file_end_writing(&bucket->records);
		temp_file_end_writing(&bucket->rows);
	}
}

static void
clear_bucket(Bucket *bucket)
{
	temp_file_clear(&bucket->records);
	temp_file_clear(&bucket->rows);
}

KeyJoin *
key_join_create(void)
{
	KeyJoin *join = palloc0(sizeof(KeyJoin));

	join->context = CurrentMemoryContext;
	join->bucket_context =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc bucket", ALLOCSET_DEFAULT_SIZES);
	key_join_init_file(&join->result.differing);
	key_join_init_file(&join->result.lost);
	join->input = add_buckets(join, 0);
	return join;
}

void
key_join_close(KeyJoin *join)
{
	ListCell *cell;

	foreach (cell, join->buckets)
		clear_bucket(lfirst(cell));
	temp_file_clear(&join->result.differing);
	temp_file_clear(&join->result.lost);
}

JoinResult *
key_join_result(KeyJoin *join)
{
	return &join->result;
}

/* The topic is in the lowest bit, so that a row's entry needs no field for it. */
KeyHash
key_join_hash(int topic, Bytes key)
{
	const unsigned char *bytes = (const unsigned char *) key.data;

	StaticAssertStmt(MOST_TOPICS == 2, "a key's hash has one bit for its topic");
	return (KeyHash){hash_bytes_extended(bytes, key.length, 1 + topic),
					 hash_bytes_extended(bytes, key.length, 0) << 1 | topic};
}

static inline int
topic_of(KeyHash key)
{
	return (int) (key.low & 1);
}

static inline int
entry_size(const RecordEntry *entry)
{
	return (int) (sizeof(RecordEntry) + MAXALIGN(entry->key_length));
}

/* Returns the entry at an offset with its key behind it. Both are valid until the next read. */
static inline const RecordEntry *
record_at(Bucket *bucket, int64 offset)
{
	const char *fixed = temp_file_read(&bucket->records, offset, sizeof(RecordEntry));

	return (const RecordEntry *) temp_file_read(&bucket->records, offset,
												entry_size((const RecordEntry *) fixed));
}

static inline const RowEntry *
row_at(Bucket *bucket, int64 offset)
{
	return (const RowEntry *) temp_file_read(&bucket->rows, offset, sizeof(RowEntry));
}

void
key_join_add_record(KeyJoin *join, const StoredRecord *record, RowSummary summary, bool is_in_tail)
{
	TopicTruncates *truncates = &join->truncates[record->topic];
	RecordEntry entry;
	char *room;

	if (summary.kind == ROW_TRUNCATED)
		*truncates = (TopicTruncates){truncates->count + 1, is_in_tail};
	if (summary.kind != ROW_PRESENT && summary.kind != ROW_DELETED)
		return;

	memset(&entry, 0, sizeof(entry));
	entry.key = key_join_hash(record->topic, record->key);
	entry.digest = summary.digest;
	entry.timestamp = record->timestamp;
	entry.partition = record->partition;
	entry.truncates = truncates->count;
	if (is_in_tail)
		entry.kind = ENTRY_IN_TAIL;
	else if (summary.kind == ROW_PRESENT)
		entry.kind = summary.is_foreign ? ENTRY_FOREIGN : ENTRY_LIVE;
	if (entry.kind == ENTRY_LIVE)
		entry.key_length = record->key.length;

	room = temp_file_append(&bucket_for(join->input, entry.key)->records, entry_size(&entry));
	memset(room + entry_size(&entry) - MAXIMUM_ALIGNOF, 0, MAXIMUM_ALIGNOF);
	memcpy(room, &entry, sizeof(entry));
	memcpy(room + sizeof(entry), record->key.data, entry.key_length);
}

static inline void
append_row(Bucket *buckets, RowEntry entry)
{
	*(RowEntry *) temp_file_append(&bucket_for(buckets, entry.key)->rows, sizeof(entry)) = entry;
}

void
key_join_add_row(KeyJoin *join, KeyHash key, uint64 digest)
{
	append_row(join->input, (RowEntry){key, digest});
}

/* ---- Joining one bucket ---- */

static inline uint32
keys_per_bucket(void)
{
	return Min(maintenance_work_mem / SHARE_OF_MEMORY, MOST_BUCKET_KB) * 1024 / sizeof(KeyState);
}

/* Returns NULL if the key is new and the bucket has too many. */
static inline KeyState *
state_of(key_states_hash *states, const Bucket *bucket, KeyHash key)
{
	bool found;
	KeyState *state = key_states_insert(states, key, &found);

	if (found)
		return state;
	*state = (KeyState){key, {.partition = PARTITION_BY_KEY}, state->status};
	return states->members > keys_per_bucket() && bucket->level < DEEPEST_LEVEL ? NULL : state;
}

static inline LastRecord *
last_record_in(KeyState *state, int32 partition)
{
	LastRecord *last = &state->last;

	while (last->partition != partition && last->partition != PARTITION_BY_KEY)
	{
		if (last->next == NULL)
		{
			last->next = palloc(sizeof(LastRecord));
			*last->next = (LastRecord){.partition = PARTITION_BY_KEY};
		}
		last = last->next;
	}
	return last;
}

static inline const LastRecord *
latest_record(const KeyState *state)
{
	const LastRecord *latest = &state->last;

	for (const LastRecord *other = latest->next; other != NULL; other = other->next)
		if (other->timestamp > latest->timestamp)
			latest = other;
	return latest;
}

/* These two return false if the bucket has too many keys. */
static bool
fold_records(const KeyJoin *join, Bucket *bucket, key_states_hash *states)
{
	for (int64 offset = 0, next; offset < bucket->records.size; offset = next)
	{
		const RecordEntry *entry = record_at(bucket, offset);
		KeyState *state;
		LastRecord *last;

		CHECK_FOR_INTERRUPTS();
		next = offset + entry_size(entry);
		if (entry->truncates < join->truncates[topic_of(entry->key)].count)
			continue;
		if ((state = state_of(states, bucket, entry->key)) == NULL)
			return false;
		state->is_in_tail |= entry->kind == ENTRY_IN_TAIL;
		last = last_record_in(state, entry->partition);
		*last = (LastRecord){entry->digest,	   entry->timestamp, offset,
							 entry->partition, entry->kind,		 last->next};
	}
	return true;
}

static bool
match_rows(Bucket *bucket, key_states_hash *states)
{
	for (int64 offset = 0; offset < bucket->rows.size; offset += sizeof(RowEntry))
	{
		const RowEntry *row = row_at(bucket, offset);
		KeyState *state = state_of(states, bucket, row->key);

		CHECK_FOR_INTERRUPTS();
		if (state == NULL)
			return false;
		state->has_row = true;
		state->has_equal_row |= latest_record(state)->digest == row->digest;
	}
	return true;
}

static inline bool
is_left_to_stream(const KeyJoin *join, const KeyState *state)
{
	return state->is_in_tail || join->truncates[topic_of(state->key)].is_in_tail;
}

static bool
has_record_of_kind(const KeyState *state, EntryKind kind)
{
	for (const LastRecord *last = &state->last; last != NULL; last = last->next)
		if (last->kind == kind)
			return true;
	return false;
}

static inline bool
is_lost(const KeyJoin *join, const KeyState *state)
{
	return !state->has_row && !is_left_to_stream(join, state) &&
		   has_record_of_kind(state, ENTRY_LIVE) && !has_record_of_kind(state, ENTRY_FOREIGN);
}

/* Counts the keys that differ. Returns whether any is lost. */
static bool
count_differences(KeyJoin *join, key_states_hash *states)
{
	bool any_is_lost = false;
	key_states_iterator iterator;
	const KeyState *state;

	key_states_start_iterate(states, &iterator);
	while ((state = key_states_iterate(states, &iterator)) != NULL)
	{
		KeyCounts *counts = &join->result.counts[topic_of(state->key)];
		bool is_live = latest_record(state)->kind != ENTRY_DELETED;

		if (is_left_to_stream(join, state) || (is_live && state->has_equal_row))
			continue;
		if (!state->has_row)
		{
			counts->foreign += has_record_of_kind(state, ENTRY_FOREIGN);
			any_is_lost |= is_lost(join, state);
			continue;
		}
		(*(is_live ? &counts->different : &counts->missing))++;
		*(KeyHash *) temp_file_append(&join->result.differing, sizeof(KeyHash)) = state->key;
	}
	return any_is_lost;
}

/* The keys' bytes are not in memory, so this reads the bucket's records a second time. */
static void
list_lost_keys(KeyJoin *join, Bucket *bucket, key_states_hash *states)
{
	for (int64 offset = 0, next; offset < bucket->records.size; offset = next)
	{
		const RecordEntry *entry = record_at(bucket, offset);
		KeyState *state = key_states_lookup(states, entry->key);
		const LastRecord *last;

		CHECK_FOR_INTERRUPTS();
		next = offset + entry_size(entry);
		if (state == NULL || !is_lost(join, state))
			continue;
		last = last_record_in(state, entry->partition);
		if (last->offset != offset || last->kind != ENTRY_LIVE)
			continue;
		lost_key_append(&join->result.lost,
						&(LostKey){topic_of(entry->key), entry->partition, entry->timestamp,
								   state->is_listed,
								   (Bytes){(const char *) (entry + 1), entry->key_length}});
		state->is_listed = true;
	}
}

static void
spread(KeyJoin *join, Bucket *bucket)
{
	Bucket *parts = add_buckets(join, bucket->level + 1);

	for (int64 offset = 0, size; offset < bucket->records.size; offset += size)
	{
		const RecordEntry *entry = record_at(bucket, offset);

		CHECK_FOR_INTERRUPTS();
		size = entry_size(entry);
		memcpy(temp_file_append(&bucket_for(parts, entry->key)->records, (int) size), entry, size);
	}
	for (int64 offset = 0; offset < bucket->rows.size; offset += sizeof(RowEntry))
		append_row(parts, *row_at(bucket, offset));
	end_writing(parts);
}

static void
join_bucket(KeyJoin *join, Bucket *bucket)
{
	MemoryContext previous = MemoryContextSwitchTo(join->bucket_context);
	int64 rows = bucket->rows.size / (int64) sizeof(RowEntry);
	key_states_hash *states =
		key_states_create(join->bucket_context, (uint32) Min(rows + 1, keys_per_bucket()), NULL);

	if (!fold_records(join, bucket, states) || !match_rows(bucket, states))
		spread(join, bucket);
	else if (count_differences(join, states))
		list_lost_keys(join, bucket, states);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(join->bucket_context);
}

bool
key_join_step(KeyJoin *join)
{
	int index = list_length(join->buckets) - 1;
	Bucket *bucket = list_nth(join->buckets, index);

	if (join->input != NULL)
		end_writing(join->input);
	join->input = NULL;

	/* It stays on the list meanwhile, so that its files are closed after an error. */
	join_bucket(join, bucket);
	clear_bucket(bucket);
	join->buckets = list_delete_nth_cell(join->buckets, index);
	if (join->buckets != NIL)
		return true;
	temp_file_end_writing(&join->result.differing);
	temp_file_end_writing(&join->result.lost);
	return false;
}

/* ---- Lists of lost keys ---- */

void
lost_key_append(TempFile *file, const LostKey *lost)
{
	char *room = temp_file_append(file, (int) sizeof(LostKey) + lost->key.length);

	memcpy(room, lost, sizeof(LostKey));
	memcpy(room + sizeof(LostKey), lost->key.data, lost->key.length);
}

LostKey
lost_key_read(TempFile *file, int64 *offset)
{
	LostKey lost;
	int size;

	memcpy(&lost, temp_file_read(file, *offset, sizeof(lost)), sizeof(lost));
	size = (int) sizeof(lost) + lost.key.length;
	lost.key.data = temp_file_read(file, *offset, size) + sizeof(lost);
	*offset += size;
	return lost;
}

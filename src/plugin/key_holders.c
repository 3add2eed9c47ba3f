/*
 * key_holders.c
 *		Follows which rows hold a deferrable key while a transaction is replayed.
 *
 * Until the commit, any number of rows can have the same deferrable key. In SET id = id + 1, row 1
 * takes key 2 before row 2 gives it up, and the delete of key 2 would then remove row 1 from the
 * topic. So a key's delete is left out while a row that the transaction has written holds the key.
 *
 * At most one older row has a key, and the WAL shows it only when it is changed. At the commit at
 * most one row of any age has it. So the topic is right if one of the transaction's own rows is
 * left and had the key's last record, or if none is left and the older row has been seen to go.
 * Anything else is in doubt, above all a row that came and went: it may have covered an older one.
 *
 * Memory is bounded, and nothing is forgotten. Once it is full, the deletes of further keys are
 * left out, and their tables are in doubt. All of this depends on the WAL alone, so a replay yields
 * the same records.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/hashfn.h"
#include "fmgr.h"
#include "utils/datum.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "plugin/key_holders.h"

/* These take some 16 MB. */
#define MOST_KEYS 250000

typedef struct HeldKey
{
	uint64 hash; /* of the table and the key's bytes; hash key */
	Oid table;
	uint32 own_rows;
	uint64 own_digests; /* their sum, which for one row is its digest */
	uint64 last_sent;	/* the digest of the row in the key's last record */
	bool older_row_has_gone;
} HeldKey;

struct KeyHolders
{
	MemoryContext context; /* of the rest, which is about the current transaction */
	HTAB *keys;			   /* or NULL */
	List *overflowed;	   /* the tables in which a row has taken a key that "keys" lacks */
	List *doubtful;
};

KeyHolders *
key_holders_create(void)
{
	KeyHolders *holders = palloc0(sizeof(KeyHolders));

	holders->context =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc keys", ALLOCSET_DEFAULT_SIZES);
	return holders;
}

/* An unchanged TOASTed value is missing from a new row, and whole in the old one. */
static uint64
digest_of(TupleDesc columns, const Row *row, const Row *old_row)
{
	uint64 digest = 0;

	for (int i = 0; row != NULL && i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		const Row *source = row_lacks_value(row, columns, i) ? old_row : row;

		if (source == NULL || !column_is_in_wal(column) || source->nulls[i] ||
			row_lacks_value(source, columns, i))
			continue;
		digest = hash_bytes_uint32_extended(
			datum_image_hash(source->values[i], column->attbyval, column->attlen), digest + i + 1);
	}
	return digest;
}

/*
 * The WAL has the old row's infomask. A transaction needs a combo command id exactly when it
 * changes a version of its own. But a row with TOASTed values may be copied for the WAL before that
 * bit is set, and then only the hint that its writer has committed, which is usually there, tells
 * anything.
 */
static RowAge
age_of(Relation table, HeapTuple old_tuple)
{
	if (old_tuple == NULL || HeapTupleHeaderXminCommitted(old_tuple->t_data))
		return ROW_IS_OLDER;
	if (old_tuple->t_data->t_infomask & HEAP_COMBOCID)
		return ROW_IS_OWN;
	return OidIsValid(table->rd_rel->reltoastrelid) ? ROW_AGE_UNKNOWN : ROW_IS_OLDER;
}

RowMarks
key_holders_mark(Relation table, HeapTuple old_tuple, const Row *old_row, const Row *new_row)
{
	return (RowMarks){age_of(table, old_tuple), digest_of(RelationGetDescr(table), old_row, NULL),
					  digest_of(RelationGetDescr(table), new_row, old_row)};
}

static void
add_table(const KeyHolders *holders, List **tables, Oid table)
{
	MemoryContext previous = MemoryContextSwitchTo(holders->context);

	*tables = list_append_unique_oid(*tables, table);
	MemoryContextSwitchTo(previous);
}

/* Returns NULL if the key is new and there is no room for it. */
static HeldKey *
find_or_add(KeyHolders *holders, Oid table, Bytes key)
{
	uint64 hash = hash_bytes_extended((const unsigned char *) key.data, key.length, table);
	HASHCTL layout = {
		.keysize = sizeof(uint64), .entrysize = sizeof(HeldKey), .hcxt = holders->context};
	HeldKey *entry;
	bool found;

	if (holders->keys == NULL)
		holders->keys =
			hash_create("outbox_cdc held keys", 16, &layout, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	entry = hash_search(holders->keys, &hash,
						hash_get_num_entries(holders->keys) < MOST_KEYS ? HASH_ENTER : HASH_FIND,
						&found);
	if (entry != NULL && !found)
		*entry = (HeldKey){hash, table};
	return entry;
}

static RowAge
settle_age(const HeldKey *key, const RowMarks *marks)
{
	if (key->own_rows == 0 || (key->own_rows == 1 && key->own_digests != marks->old_digest &&
							   marks->old_age == ROW_AGE_UNKNOWN))
		return ROW_IS_OLDER;
	return key->older_row_has_gone ? ROW_IS_OWN : marks->old_age;
}

/* The old row gives up its key. Returns false if another may hold it. */
static bool
release(KeyHolders *holders, Oid table, Bytes bytes, const RowMarks *marks)
{
	HeldKey *key = find_or_add(holders, table, bytes);
	RowAge age;

	if (key == NULL)
		return !list_member_oid(holders->overflowed, table);
	age = settle_age(key, marks);
	if (age == ROW_AGE_UNKNOWN)
		add_table(holders, &holders->doubtful, table);
	if (age == ROW_IS_OWN)
	{
		key->own_rows--;
		key->own_digests -= marks->old_digest;
	}
	else
		key->older_row_has_gone = true;

	/* DDL can change a row's digest, so the sum need not have come back to zero. */
	if (key->own_rows == 0)
		key->own_digests = 0;
	return key->own_rows == 0;
}

static void
take(KeyHolders *holders, Oid table, Bytes bytes, const RowMarks *marks)
{
	HeldKey *key = find_or_add(holders, table, bytes);

	if (key == NULL)
	{
		add_table(holders, &holders->overflowed, table);
		return;
	}
	key->own_rows++;
	key->own_digests += marks->new_digest;
	key->last_sent = marks->new_digest;
}

bool
key_holders_note(KeyHolders *holders, Oid table, const RowMarks *marks, Bytes old_key,
				 Bytes new_key, bool may_be_silent)
{
	bool is_free = old_key.data == NULL || release(holders, table, old_key, marks);
	bool keeps_key = old_key.data != NULL && new_key.data != NULL && bytes_equal(old_key, new_key);

	if (!is_free && (keeps_key ? may_be_silent : find_or_add(holders, table, old_key) == NULL))
		add_table(holders, &holders->doubtful, table);
	if (new_key.data != NULL)
		take(holders, table, new_key, marks);
	return is_free;
}

void
key_holders_note_truncate(KeyHolders *holders, Oid table)
{
	HASH_SEQ_STATUS scan;
	HeldKey *key;

	if (holders->keys == NULL)
		return;
	hash_seq_init(&scan, holders->keys);
	while ((key = hash_seq_search(&scan)) != NULL)
		if (key->table == table)
			*key = (HeldKey){key->hash, table, .older_row_has_gone = true};
}

static bool
is_settled(const HeldKey *key)
{
	if (key->own_rows == 0)
		return key->older_row_has_gone;
	return key->own_rows == 1 && key->own_digests == key->last_sent;
}

List *
key_holders_end(KeyHolders *holders)
{
	HASH_SEQ_STATUS scan;
	const HeldKey *key;
	List *doubtful;

	if (likely(holders->keys == NULL))
		return NIL;
	doubtful = list_copy(holders->doubtful);
	hash_seq_init(&scan, holders->keys);
	while ((key = hash_seq_search(&scan)) != NULL)
		if (!is_settled(key))
			doubtful = list_append_unique_oid(doubtful, key->table);
	MemoryContextReset(holders->context);
	*holders = (KeyHolders){holders->context};
	return doubtful;
}

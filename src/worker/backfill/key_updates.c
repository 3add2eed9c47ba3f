/*
 * key_updates.c
 *		Rows that have moved to another key during a snapshot, and must be read there.
 *
 * A row can move from ahead of the cursor to behind it. Its event has a placeholder for each
 * unchanged TOASTed value, and the consumer has never had the row under its old key.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "utils/memutils.h"

#include "compat.h"
#include "snapshot/keyset.h"
#include "snapshot/reader_conn.h"
#include "worker/backfill/key_updates.h"

#define BYTES_LIMIT ((size_t) 16 * 1024 * 1024)
#define KEYS_PER_REQUEST 1024

typedef struct Move
{
	WalPosition since;
	int length;
	char key[FLEXIBLE_ARRAY_MEMBER];
} Move;

/* Unless the identity is full, and so the event whole, an old row is logged only for a new key. */
bool
change_is_incomplete_move(Relation table, const Change *change)
{
	TupleDesc columns = RelationGetDescr(table);

	if (change->operation != OPERATION_UPDATE || change->old_row == NULL ||
		table->rd_rel->relreplident == REPLICA_IDENTITY_FULL)
		return false;
	for (int i = 0; i < columns->natts; i++)
		if (row_lacks_value(change->new_row, columns, i))
			return true;
	return false;
}

/* The old row has all of the identity, inline. */
static Bytes
identity_of(Relation table, const Row *row, const Row *old_row)
{
	TupleDesc columns = RelationGetDescr(table);
	const Bitmapset *identity = RelationGetIdentityKeyBitmap(table);
	StringInfoData key;

	initStringInfo(&key);
	for (int member = -1; (member = bms_next_member(identity, member)) >= 0;)
	{
		int position = member + FirstLowInvalidHeapAttributeNumber - 1;
		const Row *source = row_lacks_value(row, columns, position) ? old_row : row;

		if (!source->nulls[position] && !row_lacks_value(source, columns, position))
			row_key_append(&key, TupleDescAttr(columns, position), source->values[position]);
	}
	return (Bytes){key.data, key.len};
}

bool
moves_add(Moves *moves, Relation table, const Change *change, WalPosition position)
{
	Bytes key = identity_of(table, change->new_row, change->old_row);
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	Move *move = palloc(sizeof(Move) + key.length);

	move->since = position;
	move->length = key.length;
	memcpy(move->key, key.data, key.length);
	moves->list = lappend(moves->list, move);
	moves->bytes += GetMemoryChunkSpace(move);
	MemoryContextSwitchTo(previous);
	return moves->bytes <= BYTES_LIMIT;
}

bool
moves_may_include(const Moves *moves, Relation table, const Change *change)
{
	Bytes key = identity_of(table, change->old_row, change->old_row);
	ListCell *cell;

	if (list_length(moves->list) > KEYS_PER_REQUEST)
		return true;
	foreach (cell, moves->list)
	{
		const Move *move = lfirst(cell);

		if (bytes_equal((Bytes){move->key, move->length}, key))
			return true;
	}
	return false;
}

Bytes
moves_next_keys(const Moves *moves, int *count)
{
	StringInfoData keys;

	*count = Min(list_length(moves->list) - moves->asked, KEYS_PER_REQUEST);
	initStringInfo(&keys);
	for (int i = 0; i < *count; i++)
	{
		const Move *move = list_nth(moves->list, moves->asked + i);

		message_put_counted(&keys, (Bytes){move->key, move->length});
	}
	return (Bytes){keys.data, keys.len};
}

void
moves_forget(Moves *moves, int count)
{
	for (int i = 0; i < count; i++)
	{
		moves->bytes -= GetMemoryChunkSpace(list_nth(moves->list, i));
		pfree(list_nth(moves->list, i));
	}
	moves->list = list_delete_first_n(moves->list, count);
	moves->asked = Max(moves->asked - count, 0);
}

const WalPosition *
moves_since(const Moves *moves)
{
	return moves->list ? &((const Move *) linitial(moves->list))->since : NULL;
}

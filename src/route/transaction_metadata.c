/*
 * transaction_metadata.c
 *		Counts a transaction's events, and writes its BEGIN and END records.
 *
 * As Debezium's, an id is the xid and the position of the record that has it, so consumers match
 * records by the part before the colon.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "encode/json.h"
#include "route/side_topic.h"
#include "route/transaction_metadata.h"

#define ID_SIZE 32

typedef struct Collection
{
	Oid table; /* invalid for all messages together */
	const char *name;
	int64 events;
} Collection;

struct TransactionMetadata
{
	SideTopic *side;
	MemoryContext context; /* of the current transaction */
	SourceTransaction transaction;
	List *collections; /* in order of appearance */
	Collection *latest;
	EventOrder order;
};

static LogicalSchema *
key_schema(void)
{
	LogicalSchema *key = schema_create_named(SCHEMA_STRUCT, SCHEMA_REQUIRED,
											 COMMON_PACKAGE "TransactionMetadataKey", 1);

	schema_add_plain_field(key, "id", SCHEMA_STRING, SCHEMA_REQUIRED);
	return key;
}

static LogicalSchema *
value_schema(void)
{
	LogicalSchema *value = schema_create_named(SCHEMA_STRUCT, SCHEMA_REQUIRED,
											   COMMON_PACKAGE "TransactionMetadataValue", 1);
	LogicalSchema *collection =
		schema_create_named(SCHEMA_STRUCT, SCHEMA_OPTIONAL, "event.collection", 1);

	schema_add_plain_field(collection, "data_collection", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(collection, "event_count", SCHEMA_INT64, SCHEMA_REQUIRED);
	schema_add_plain_field(value, "status", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(value, "id", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(value, "event_count", SCHEMA_INT64, SCHEMA_OPTIONAL);
	schema_add_plain_field(value, "data_collections", SCHEMA_ARRAY, SCHEMA_OPTIONAL)->items =
		collection;
	schema_add_plain_field(value, "ts_ms", SCHEMA_INT64, SCHEMA_REQUIRED);
	return value;
}

TransactionMetadata *
transaction_metadata_create(const Options *options)
{
	TransactionMetadata *metadata = palloc0(sizeof(TransactionMetadata));

	metadata->side =
		side_topic_create(transaction_topic_name(options), key_schema(), value_schema(), options);
	metadata->context =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc transaction", ALLOCSET_SMALL_SIZES);
	return metadata;
}

static StringInfo
begin_record(TransactionMetadata *metadata, const char *status, XLogRecPtr position)
{
	char id[ID_SIZE];
	StringInfo value;

	snprintf(id, sizeof(id), "%u:" UINT64_FORMAT, metadata->transaction.xid, position);
	value = side_topic_begin_record(metadata->side, id);
	appendStringInfo(value, "{\"status\":\"%s\",\"id\":\"%s\",\"event_count\":", status, id);
	return value;
}

static void
end_record(TransactionMetadata *metadata, StringInfo value, Record *record)
{
	json_write_literal(value, ",\"ts_ms\":");
	json_write_integer(value, (metadata->transaction.commit_time + UNIX_EPOCH_OFFSET) / 1000);
	json_write_char(value, '}');
	side_topic_end_record(metadata->side, record);
}

void
transaction_metadata_begin(TransactionMetadata *metadata, const SourceTransaction *transaction,
						   Record *record)
{
	StringInfo value;

	MemoryContextReset(metadata->context);
	metadata->transaction = *transaction;
	metadata->collections = NIL;
	metadata->latest = NULL;
	metadata->order = (EventOrder){transaction->xid};

	/* PostgreSQL tells Debezium no position if an origin follows. */
	value = begin_record(metadata, "BEGIN", transaction->origin ? 0 : transaction->first_change);
	json_write_literal(value, "null,\"data_collections\":null");
	end_record(metadata, value, record);
}

static Collection *
find_collection(TransactionMetadata *metadata, Oid table)
{
	MemoryContext previous;
	Collection *collection;
	ListCell *cell;

	foreach (cell, metadata->collections)
		if (((Collection *) lfirst(cell))->table == table)
			return lfirst(cell);

	previous = MemoryContextSwitchTo(metadata->context);
	collection = palloc(sizeof(Collection));
	*collection = (Collection){table, "message"};
	if (OidIsValid(table))
		collection->name = encode_to_utf8(
			psprintf("%s.%s", get_namespace_name(get_rel_namespace(table)), get_rel_name(table)));
	metadata->collections = lappend(metadata->collections, collection);
	MemoryContextSwitchTo(previous);
	return collection;
}

/* To Debezium, each message is the first of a collection of its own. */
const EventOrder *
transaction_metadata_count(TransactionMetadata *metadata, Oid table)
{
	if (metadata->latest == NULL || metadata->latest->table != table)
		metadata->latest = find_collection(metadata, table);
	metadata->latest->events++;
	metadata->order.in_transaction++;
	metadata->order.in_collection = OidIsValid(table) ? metadata->latest->events : 1;
	return &metadata->order;
}

void
transaction_metadata_end(TransactionMetadata *metadata, Record *record)
{
	StringInfo value = begin_record(metadata, "END", metadata->transaction.commit_end);
	ListCell *cell;

	json_write_integer(value, metadata->order.in_transaction);
	json_write_literal(value, ",\"data_collections\":[");
	foreach (cell, metadata->collections)
	{
		const Collection *collection = lfirst(cell);

		if (foreach_current_index(cell) > 0)
			json_write_char(value, ',');
		json_write_literal(value, "{\"data_collection\":");
		json_write_utf8(value, collection->name, (int) strlen(collection->name));
		json_write_literal(value, ",\"event_count\":");
		json_write_integer(value, collection->events);
		json_write_char(value, '}');
	}
	json_write_char(value, ']');
	end_record(metadata, value, record);
}

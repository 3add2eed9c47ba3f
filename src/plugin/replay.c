/*
 * replay.c
 *		Encodes an event that once could not be, under today's options and table definitions.
 */
#include "postgres.h"

#include "access/relation.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "common/event_id.h"
#include "options/name_list.h"
#include "plugin/relation_route.h"
#include "plugin/replay.h"
#include "plugin/row_text.h"
#include "plugin/unencodable.h"

static char *
header_text(const Record *record, int header)
{
	if (header >= record->header_count)
		elog(ERROR, "a dead letter lacks its headers");
	return pnstrdup(record->headers[header].value.data, record->headers[header].value.length);
}

static uint64
header_number(const Record *record, int header)
{
	return strtou64(header_text(record, header), NULL, 10);
}

static void
refuse_uncaptured(const char *what)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errreason(REASON_EVENT_BLOCKED),
			errmsg("the pipeline no longer captures the event's %s", what));
}

static void
replay_message(const Capture *capture, Router *router, const Record *record, TransactionId xid)
{
	Messages *messages = messages_create(capture);
	Message message = {pnstrdup(record->key.data, record->key.length), record->value,
					   header_number(record, UNENCODED_LSN),
					   event_change_number(record->event.ordinal)};
	MessageFate fate = messages_judge(messages, &message, xid);

	if (fate == MESSAGE_IGNORED || fate == MESSAGE_REJECTED || fate == MESSAGE_FILTERED)
		refuse_uncaptured("message");
	messages_route(messages, router, &message, fate);
}

/* A domain's constraint may call the owner's functions, which must not run as a superuser. */
static void
read_rows_as_owner(Relation table, Bytes text, Change *change)
{
	int guc_level = NewGUCNestLevel();
	int security_context;
	Oid user;

	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(table->rd_rel->relowner, security_context |
														SECURITY_LOCAL_USERID_CHANGE |
														SECURITY_RESTRICTED_OPERATION);
	row_text_read(text, RelationGetDescr(table), change);
	AtEOXact_GUC(false, guc_level);
	SetUserIdAndSecContext(user, security_context);
}

static int
operation_of(char op)
{
	int operation = 1;

	while (operation < OPERATION_TRUNCATE && operation_code(operation) != op)
		operation <<= 1;
	return operation;
}

/* By name first, because a restore gives tables other OIDs. Else it may have been renamed. */
static Oid
find_partition(const Record *record)
{
	List *parts = table_parts(record_table(record));
	const char *name = header_text(record, UNENCODED_PARTITION_NAMES);
	Oid former = (Oid) header_number(record, UNENCODED_PARTITION_OID);
	ListCell *cell;

	foreach (cell, parts)
		if (strcmp(plain_table_name(lfirst_oid(cell)), name) == 0)
			return lfirst_oid(cell);
	return list_member_oid(parts, former) ? former : InvalidOid;
}

/* The table stands in for a partition that it no longer has. NULL if it is gone too. */
static Relation
open_origin(const Record *record)
{
	Relation table = try_relation_open(record_table(record), AccessShareLock);
	Relation partition;
	Oid found;

	if (table == NULL || record->header_count == UNENCODED_HEADERS)
		return table;
	found = find_partition(record);
	if (OidIsValid(found) && (partition = try_relation_open(found, AccessShareLock)) != NULL)
	{
		relation_close(table, NoLock);
		return partition;
	}
	if (strcmp(header_text(record, UNENCODED_PARTITION_FILTERS), OWN_FILTERS) == 0)
		refuse_uncaptured("partition, which had column filters of its own");
	return table;
}

static void
replay_rows(const Capture *capture, Router *router, const Record *record, char op)
{
	Relation table = open_origin(record);
	RelationCache *cache = relation_cache_create(capture, ROWS_FROM_WAL);
	Change change = {operation_of(op), header_number(record, UNENCODED_LSN)};
	const CachedRelation *entry;

	for (int i = UNENCODED_PARTITION_NAMES; i < record->header_count; i++)
		relation_cache_add_former_name(cache, header_text(record, i));
	entry = table ? relation_cache_get(cache, table, 0) : NULL;
	if (entry == NULL || (entry->table == NULL && entry->outbox == NULL))
	{
		refuse_uncaptured("table");
		pg_unreachable();
	}
	read_rows_as_owner(table, record->value, &change);

	/* A warning would keep the letter from being sent, and no DDL can give it the value now. */
	if (entry->table != NULL)
		entry->table->warned_of_key = true;
	if (router_begin_change(router, event_change_number(record->event.ordinal)))
	{
		if (op == 'r')
			relation_route_snapshot(entry, router, change.new_row);
		else
			relation_route(entry, router, change);
	}
	relation_close(table, NoLock);
}

void
replay_unencoded(const Capture *capture, uint32 epoch, const Record *unencoded, RecordSink *sink)
{
	Capture alone = *capture;
	Options options = *capture->options;
	char op = header_text(unencoded, UNENCODED_OPERATION)[0];
	SnapshotRead read = {GetCurrentTimestamp(), .marker = MARKER_INCREMENTAL};
	SourceTransaction transaction = {
		.xid = (TransactionId) header_number(unencoded, UNENCODED_XID),
		.commit_lsn = unencoded->event.commit_lsn,
		.commit_time = (TimestampTz) header_number(unencoded, UNENCODED_COMMIT_TIME),
	};
	Router *router;

	/* Its transaction has had its BEGIN and END. */
	options.transaction_metadata = false;
	alone.options = &options;
	alone.epoch = epoch;
	router = router_create(&alone, get_database_name(MyDatabaseId), sink);

	/* This is what makes the id of a CloudEvent unique. */
	read.row.job = (int64) unencoded->event.ordinal;
	if (op == 'r')
		router_begin_snapshot(router, &read);
	else
		router_begin_transaction(router, &transaction);

	if (op == 'm')
		replay_message(&alone, router, unencoded, transaction.xid);
	else
		replay_rows(&alone, router, unencoded, op);
}

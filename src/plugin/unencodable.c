/*
 * unencodable.c
 *		Changes and rows that raise an error when they are encoded.
 */
#include "postgres.h"

#include "common/event_id.h"
#include "common/subtransaction.h"
#include "options/name_list.h"
#include "plugin/relation_route.h"
#include "plugin/row_text.h"
#include "plugin/unencodable.h"

typedef struct Routing
{
	Router *router;
	const CachedRelation *entry;
	Change change;
	Messages *messages;
	const Message *message;
	MessageFate fate;
} Routing;

bool
error_is_circumstantial(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_OPERATOR_INTERVENTION ||
		   category == ERRCODE_INSUFFICIENT_RESOURCES || category == ERRCODE_SYSTEM_ERROR ||
		   category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_CONNECTION_EXCEPTION ||
		   error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
}

bool
unencodable_takes_blame(ErrorData *error)
{
	if (reason_of_error() != REASON_NONE)
		return reason_of_error() == REASON_EVENT_BLOCKED;
	if (error_is_circumstantial(error))
		return false;

	/* A type's own message may quote the value. */
	error->message = psprintf("an event could not be encoded (SQLSTATE %s)",
							  unpack_sql_state(error->sqlerrcode));
	error->hint = error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED
					  ? psprintf("It is too large: a record has at most %d bytes. Leave its large "
								 "column out with column.exclude.list.",
								 RECORD_MAX_SIZE)
					  : "Its row or message cannot be read.";
	return true;
}

const char *
unencodable_catch(const Router *router, void (*work)(void *), void *argument)
{
	ErrorData *error = subtransaction_catch(work, argument);
	EventPosition event;

	if (error == NULL)
		return NULL;
	if ((router != NULL && !router_interrupted_event(router, &event)) ||
		!unencodable_takes_blame(error))
		ReThrowError(error);
	(void) errreason(REASON_NONE);
	return error->message;
}

static void
add_header(Record *record, const char *name, const char *value)
{
	if (record->header_count == RECORD_MAX_HEADERS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errreason(REASON_EVENT_BLOCKED),
				errmsg("an event could not be encoded, and its partition lies too deep for a dead "
					   "letter"));
	record->headers[record->header_count++] = (RecordHeader){bytes_of(name), bytes_of(value)};
}

static void
name_partition(Record *record, const CachedRelation *entry)
{
	List *line = lcons_oid(entry->relid, table_ancestors(entry->relid));
	ListCell *cell;

	add_header(record, "partition_oid", psprintf("%u", entry->relid));
	add_header(record, "partition_filters", entry->has_own_filters ? OWN_FILTERS : "inherited");
	foreach (cell, line)
	{
		if (lfirst_oid(cell) == entry->published_as)
			break;
		add_header(record, "partition", plain_table_name(lfirst_oid(cell)));
	}
}

static void
refuse_large_letter(const char *error)
{
	ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errreason(REASON_EVENT_BLOCKED),
			errmsg("%s, and is too large for a dead letter", error),
			errhint("A dead letter has at most %d bytes.", DEAD_LETTER_MAX_SIZE));
}

static Bytes
rows_as_text(Relation relation, const Row *old_row, const Row *new_row, const char *error)
{
	Bytes text = row_text_write(RelationGetDescr(relation), old_row, new_row, DEAD_LETTER_MAX_SIZE);

	if (text.data == NULL)
		refuse_large_letter(error);
	return text;
}

/* A message has no entry. */
static void
put_unencoded(const Attempt *attempt, const CachedRelation *entry, Bytes key, Bytes value, char op,
			  XLogRecPtr lsn, const char *error)
{
	Topic no_topic = {""};
	RecordSource source = {entry ? entry->published_as : InvalidOid};
	const char *const headers[UNENCODED_HEADERS][2] = {
		[UNENCODED_ERROR] = {"error", error},
		[UNENCODED_OPERATION] = {"op", psprintf("%c", op)},
		[UNENCODED_XID] = {"xid", psprintf("%u", attempt->xid)},
		[UNENCODED_LSN] = {"lsn", psprintf(UINT64_FORMAT, lsn)},
		[UNENCODED_COMMIT_TIME] = {"commit_time", psprintf(INT64_FORMAT, attempt->commit_time)},
	};
	Record record;

	record_start(&record, &no_topic);
	record.source = &source;
	record.op = OP_UNENCODED;
	record.key = key;
	record.value = value;
	for (int i = 0; i < UNENCODED_HEADERS; i++)
		add_header(&record, headers[i][0], headers[i][1]);
	if (entry != NULL && entry->relid != entry->published_as)
		name_partition(&record, entry);
	if (record_size(&record) > DEAD_LETTER_MAX_SIZE)
		refuse_large_letter(error);

	(void) router_interrupted_event(attempt->router, &record.event);
	record.event.ordinal = event_ordinal(event_change_number(record.event.ordinal), PART_UNENCODED);
	router_end_change(attempt->router);
	attempt->sink->put(attempt->sink, &record);
}

/* Routing masks an outbox's row in place, and a dead letter must not be masked twice. */
static const Row *
copy_of(const Row *row, int columns)
{
	Row *copy;

	if (row == NULL)
		return NULL;
	copy = palloc(sizeof(Row));
	*copy = row_create(columns);
	memcpy(copy->values, row->values, columns * sizeof(Datum));
	memcpy(copy->nulls, row->nulls, columns * sizeof(bool));
	return copy;
}

static void
route_change(void *argument)
{
	const Routing *routing = argument;

	relation_route(routing->entry, routing->router, routing->change);
}

void
unencodable_route_change(const Attempt *attempt, Relation relation, CachedRelation *entry,
						 const Change *change)
{
	Routing routing = {attempt->router, entry, *change};
	const char *error;

	routing.change.new_row = copy_of(change->new_row, entry->column_count);
	if ((error = unencodable_catch(attempt->router, route_change, &routing)) == NULL)
		return;
	relation_cache_distrust(entry);
	put_unencoded(attempt, entry, BYTES_NULL,
				  rows_as_text(relation, change->old_row, change->new_row, error),
				  operation_code(change->operation), change->lsn, error);
}

static void
route_message(void *argument)
{
	const Routing *routing = argument;

	messages_route(routing->messages, routing->router, routing->message, routing->fate);
}

void
unencodable_route_message(const Attempt *attempt, Messages *messages, const Message *message,
						  MessageFate fate)
{
	Routing routing = {attempt->router, .messages = messages, .message = message, .fate = fate};
	const char *error = unencodable_catch(attempt->router, route_message, &routing);

	if (error != NULL)
		put_unencoded(attempt, NULL, bytes_of(message->prefix), message->content, 'm', message->lsn,
					  error);
}

static void
route_row(void *argument)
{
	const Routing *routing = argument;

	relation_route_snapshot(routing->entry, routing->router, routing->change.new_row);
}

const char *
unencodable_try_row(const Attempt *attempt, CachedRelation *entry, const Row *row)
{
	Routing routing = {attempt->router, entry, {.new_row = copy_of(row, entry->column_count)}};

	return unencodable_catch(attempt->router, route_row, &routing);
}

void
unencodable_put_row(const Attempt *attempt, Relation relation, const CachedRelation *entry,
					const Row *row, const char *error)
{
	put_unencoded(attempt, entry, BYTES_NULL, rows_as_text(relation, NULL, row, error), 'r',
				  InvalidXLogRecPtr, error);
}

/*
 * unencodable.c
 *		Events that raise an error when they are encoded.
 *
 * For a sink that takes them, such an event becomes an unencoded record, which has OP_UNENCODED and
 * no topic, and which the worker stores as a dead letter or in the spool. cdc_resend() or the drain
 * later routes the event again. Users' databases hold these records, so their form must stay
 * readable. They are never sent, so the timestamp is free to hold the xid of an outbox's row.
 *
 * For a logical message, the key is the prefix and the value is the content. For a change, the
 * value has the rows as JSON in the database's encoding, with each value as its type's own text,
 * which no option can make unwritable:
 *
 * {"before": {"id": "1"}, "after": {"id": "1"}, "unchanged": ["body"]}
 *
 * A row that the change lacks is left out. So is a TOASTed value that the WAL lacks, and its column
 * is listed as unchanged.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/relation.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/query.h"
#include "common/event_id.h"
#include "common/owner_rights.h"
#include "common/transaction.h"
#include "compat.h"
#include "encode/json_writer.h"
#include "encode/size_limit.h"
#include "options/name_list.h"
#include "plugin/relation_cache.h"
#include "plugin/unencodable.h"

#define OWN_FILTERS "own"

/* The headers of an unencoded record, which are all text. Dead letters store them in this order. */
enum
{
	UNENCODED_ERROR,
	UNENCODED_OPERATION, /* an envelope's op */
	UNENCODED_XID,
	UNENCODED_LSN,
	UNENCODED_COMMIT_TIME, /* in microseconds since 2000 */
	UNENCODED_HEADERS,

	/* These follow if the rows are a partition's, since masks and keys can be its own. */
	UNENCODED_PARTITION_OID = UNENCODED_HEADERS,
	UNENCODED_PARTITION_FILTERS, /* OWN_FILTERS, or another word */
	UNENCODED_PARTITION_NAMES,	 /* one each for it and its ancestors below the published table */
};

/* The arguments of the work that is done in a subtransaction. */
typedef struct Routing
{
	Router *router;
	const CachedRelation *entry;
	Change change;
	Messages *messages;
	const Message *message;
	MessageKind kind;
} Routing;

static bool
is_unchanged(Form_pg_attribute column, const Row *row, int position)
{
	return !row->nulls[position] && column->attlen == -1 &&
		   VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(row->values[position]));
}

static void
separate(StringInfo out)
{
	if (strchr("{[", out->data[out->len - 1]) == NULL)
		appendStringInfoChar(out, ',');
}

static void
write_name(StringInfo out, const char *name)
{
	separate(out);
	escape_json(out, name);
}

static bool
is_written(TupleDesc columns, const Row *row, int position)
{
	Form_pg_attribute column = TupleDescAttr(columns, position);

	return column_is_in_wal(column) && !is_unchanged(column, row, position);
}

static uint64
least_row_size(TupleDesc columns, const Row *row, uint64 enough)
{
	uint64 size = 0;

	for (int i = 0; row != NULL && i < columns->natts && size <= enough; i++)
		if (is_written(columns, row, i) && !row->nulls[i])
			size += least_text_size(TupleDescAttr(columns, i)->atttypid, row->values[i], enough);
	return size;
}

static uint64
escaped_size(const char *text)
{
	uint64 size = 0;

	for (const unsigned char *c = (const unsigned char *) text; *c != '\0'; c++)
		size += !json_byte_needs_escape(*c) ? 1 : json_escape_letter(*c) ? 2 : strlen("\\u0000");
	return size;
}

/* Returns false as soon as it is clear that the text would pass the limit. */
static bool
write_row(StringInfo out, const char *name, TupleDesc columns, const Row *row, uint64 limit)
{
	if (row == NULL)
		return true;
	write_name(out, name);
	appendStringInfoString(out, ":{");
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Oid output;
		bool is_varlena;
		char *text;

		if (!is_written(columns, row, i))
			continue;
		write_name(out, NameStr(column->attname));
		appendStringInfoChar(out, ':');
		getTypeOutputInfo(column->atttypid, &output, &is_varlena);
		text = row->nulls[i] ? NULL : OidOutputFunctionCall(output, row->values[i]);
		if (text == NULL)
			appendStringInfoString(out, "null");
		else if (out->len + escaped_size(text) > limit)
			return false;
		else
			escape_json(out, text);
	}
	appendStringInfoChar(out, '}');
	return true;
}

/* Returns null if the text would have more bytes than the limit. */
static Bytes
row_text_write(TupleDesc columns, const Row *old_row, const Row *new_row, uint64 limit)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoChar(&out, '{');
	if (least_row_size(columns, old_row, limit) + least_row_size(columns, new_row, limit) > limit ||
		!write_row(&out, "before", columns, old_row, limit) ||
		!write_row(&out, "after", columns, new_row, limit))
		return BYTES_NULL;
	write_name(&out, "unchanged");
	appendStringInfoString(&out, ":[");
	for (int i = 0; new_row != NULL && i < columns->natts; i++)
		if (column_is_in_wal(TupleDescAttr(columns, i)) &&
			is_unchanged(TupleDescAttr(columns, i), new_row, i))
			write_name(&out, NameStr(TupleDescAttr(columns, i)->attname));
	appendStringInfoString(&out, "]}");
	return (Bytes){out.data, out.len};
}

static JsonbValue *
find(JsonbContainer *container, const char *name)
{
	JsonbValue key = {jbvString, .val.string = {(int) strlen(name), unconstify(char *, name)}};

	return findJsonbValueFromContainer(container, JB_FOBJECT | JB_FARRAY, &key);
}

/* Routing recognizes an unchanged value by its TOAST pointer, which it never follows. */
static Datum
unchanged_value(void)
{
	char *pointer = palloc0(TOAST_POINTER_SIZE);

	SET_VARTAG_EXTERNAL(pointer, VARTAG_ONDISK);
	return PointerGetDatum(pointer);
}

static Datum
read_value(const JsonbValue *text, Form_pg_attribute column)
{
	Oid input;
	Oid parameter;

	getTypeInputInfo(column->atttypid, &input, &parameter);
	return OidInputFunctionCall(input, pnstrdup(text->val.string.val, text->val.string.len),
								parameter, column->atttypmod);
}

static const Row *
read_row(Jsonb *document, const char *name, TupleDesc columns)
{
	const JsonbValue *values = find(&document->root, name);
	const JsonbValue *unchanged = find(&document->root, "unchanged");
	Row *row;

	if (values == NULL)
		return NULL;
	row = palloc(sizeof(Row));
	*row = row_create(columns->natts);
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		const char *column_name = NameStr(column->attname);
		const JsonbValue *value = find(values->val.binary.data, column_name);

		row->values[i] = (Datum) 0;
		row->nulls[i] = !column_is_in_wal(column) || (value != NULL && value->type != jbvString);
		if (row->nulls[i])
			continue;
		if (value != NULL)
			row->values[i] = read_value(value, column);
		else if (column->attlen == -1 && find(unchanged->val.binary.data, column_name) != NULL)
			row->values[i] = unchanged_value();
		else
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN), errreason(REASON_EVENT_BLOCKED),
					errmsg("the event is older than column \"%s\"", column_name));
	}
	return row;
}

/* Sets the change's rows. This runs input functions, and so the constraints of any domain. */
static void
row_text_read(Bytes text, TupleDesc columns, Change *change)
{
	Jsonb *document = jsonb_from_text(pnstrdup(text.data, text.length));

	change->old_row = read_row(document, "before", columns);
	change->new_row = read_row(document, "after", columns);
}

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

	/* The original message is replaced, because a type's error may quote the value. */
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
	bool names_leaf = entry->table != NULL && entry->table->chosen_key.leaf != NULL;
	ListCell *cell;

	add_header(record, "partition_oid", psprintf("%u", entry->relid));
	add_header(record, "partition_filters",
			   entry->has_own_filters || names_leaf ? OWN_FILTERS : "inherited");
	foreach (cell, line)
	{
		if (lfirst_oid(cell) == entry->published_as)
			break;
		add_header(record, "partition", plain_table_name(lfirst_oid(cell)));
	}
}

static void
refuse_too_large(const char *error)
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
		refuse_too_large(error);
	return text;
}

/* Gives the sink the unencoded record, and ends the event. "entry" is NULL for a message. */
static void
enqueue_unencoded(const Attempt *attempt, const CachedRelation *entry, Bytes key, Bytes value,
				  char op, XLogRecPtr lsn, const char *error)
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
	record.timestamp = attempt->row_xid;
	for (int i = 0; i < UNENCODED_HEADERS; i++)
		add_header(&record, headers[i][0], headers[i][1]);
	if (entry != NULL && entry->relid != entry->published_as)
		name_partition(&record, entry);
	if (record_size(&record) > DEAD_LETTER_MAX_SIZE)
		refuse_too_large(error);

	(void) router_interrupted_event(attempt->router, &record.event);
	record.event.ordinal = event_ordinal(event_change_number(record.event.ordinal), PART_UNENCODED);
	router_end_change(attempt->router);
	attempt->sink->enqueue(attempt->sink, &record);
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
	enqueue_unencoded(attempt, entry, BYTES_NULL,
					  rows_as_text(relation, change->old_row, change->new_row, error),
					  operation_code(change->operation), change->lsn, error);
}

static void
route_message(void *argument)
{
	const Routing *routing = argument;

	messages_route(routing->messages, routing->router, routing->message, routing->kind);
}

void
unencodable_route_message(const Attempt *attempt, Messages *messages, const Message *message,
						  MessageKind kind)
{
	Routing routing = {attempt->router, .messages = messages, .message = message, .kind = kind};
	const char *error = unencodable_catch(attempt->router, route_message, &routing);

	if (error != NULL)
		enqueue_unencoded(attempt, NULL, bytes_of(message->prefix), message->content, 'm',
						  message->lsn, error);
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
unencodable_enqueue_row(const Attempt *attempt, Relation relation, const CachedRelation *entry,
						const Row *row, const char *error)
{
	enqueue_unencoded(attempt, entry, BYTES_NULL, rows_as_text(relation, NULL, row, error), 'r',
					  InvalidXLogRecPtr, error);
}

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

const char *
unencodable_error(const Record *unencoded)
{
	return header_text(unencoded, UNENCODED_ERROR);
}

Interruption
unencodable_interruption(const Record *unencoded)
{
	EventPosition event = unencoded->event;

	event.ordinal = event_ordinal(event_change_number(event.ordinal), PART_CHANGE);
	return (Interruption){event, record_table(unencoded), (TransactionId) unencoded->timestamp};
}

static void
refuse_uncaptured(const char *what)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errreason(REASON_EVENT_BLOCKED),
			errmsg("the pipeline no longer captures the event's %s", what));
}

static void
retry_message(const Capture *capture, Router *router, const Record *record, TransactionId xid)
{
	Messages *messages = messages_create(capture);
	Message message = {pnstrdup(record->key.data, record->key.length), record->value,
					   header_number(record, UNENCODED_LSN),
					   event_change_number(record->event.ordinal)};
	MessageKind kind = messages_classify(messages, &message, xid);

	if (kind == MESSAGE_IGNORED || kind == MESSAGE_REJECTED || kind == MESSAGE_FILTERED)
		refuse_uncaptured("message");
	messages_route(messages, router, &message, kind);
}

/* A domain's constraint may call the owner's functions, which must not run as a superuser. */
static void
read_rows_as_owner(Relation table, Bytes text, Change *change)
{
	FormerRights former = owner_rights_begin(table->rd_rel->relowner);

	row_text_read(text, RelationGetDescr(table), change);
	owner_rights_end(former);
}

static int
operation_of(char op)
{
	int operation = 1;

	while (operation < OPERATION_TRUNCATE && operation_code(operation) != op)
		operation <<= 1;
	return operation;
}

/*
 * The partition is looked for by name first, because a restore gives tables other OIDs. If no
 * partition has the name, it may have been renamed, and so the OID is tried.
 */
static Oid
find_partition(const Record *record)
{
	List *parts = table_leaves(record_table(record));
	const char *name = header_text(record, UNENCODED_PARTITION_NAMES);
	Oid former = (Oid) header_number(record, UNENCODED_PARTITION_OID);
	ListCell *cell;

	foreach (cell, parts)
		if (strcmp(plain_table_name(lfirst_oid(cell)), name) == 0)
			return lfirst_oid(cell);
	return list_member_oid(parts, former) ? former : InvalidOid;
}

/*
 * Opens the partition that the rows came from, or the published table if that partition is gone.
 * Returns NULL if the table is gone too.
 */
static Relation
open_source_table(const Record *record)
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
		refuse_uncaptured("partition, which had column filters or a key of its own");
	return table;
}

static void
retry_rows(const Capture *capture, Router *router, const Record *record, char op)
{
	Relation table = open_source_table(record);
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

	/*
	 * Suppress the warning about a placeholder in the key. It would keep the dead letter from being
	 * sent, and no DDL can supply the value any more.
	 */
	if (entry->table != NULL)
		entry->table->warned_of_key = true;
	if (router_begin_change(router, event_change_number(record->event.ordinal)))
	{
		if (op != 'r')
			relation_route(entry, router, change);
		else if (entry->row_filter == NULL ||
				 row_filter_apply(entry->row_filter, NULL,
								  &(Change){OPERATION_INSERT, .new_row = change.new_row}))
			relation_route_snapshot(entry, router, change.new_row);
	}
	relation_close(table, NoLock);
}

void
unencodable_retry(const Capture *capture, uint32 epoch, const Record *unencoded, RecordSink *sink)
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

	/* The event's transaction has had its BEGIN and END records already. */
	options.transaction_metadata = false;
	alone.options = &options;
	alone.epoch = epoch;
	router = router_create(&alone, get_database_name(MyDatabaseId), sink);

	/*
	 * The id of a snapshot row's CloudEvent is made from this field, so it must differ between
	 * events.
	 */
	read.row.job = (int64) unencoded->event.ordinal;
	if (op == 'r')
		router_begin_snapshot(router, &read);
	else
		router_begin_transaction(router, &transaction);

	if (op == 'm')
		retry_message(&alone, router, unencoded, transaction.xid);
	else
		retry_rows(&alone, router, unencoded, op);
}

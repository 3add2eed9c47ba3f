/*
 * message.c
 *		Reads outbox events that are logical messages, and writes those of cdc_emit().
 *
 * Both kinds are turned into a row, so that one router serves them and outbox tables. The first
 * kind is Debezium's: a JSON object, under one of outbox.message.prefixes.
 *
 * The second kind is cdc_emit()'s. Any role may write a logical message with any prefix, so these
 * start with an HMAC of the rest of the message and of the top-level transaction's id. A copy fails
 * that check in any other transaction, and within the same one it repeats a sequence number.
 *
 * Messages may outlast an upgrade in the WAL, so this format must stay readable. Numbers are in
 * network order, and the length of a null is -1:
 *
 * MAC[16] format[1] sequence[4] count[2] pipeline[16]... id[16] (length[4] bytes)...
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hmac.h"
#include "common/sha2.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "encode/size_limit.h"
#include "options/column_syntax.h"
#include "outbox/columns.h"
#include "outbox/message.h"

#define FORMAT 1
#define MAC_SIZE 16
#define NULL_LENGTH (-1)

static const struct
{
	const char *name;
	Oid type;
} columns[EMITTED_COLUMNS] = {
	{"id", UUIDOID},   {"aggregatetype", TEXTOID}, {"aggregateid", TEXTOID},
	{"type", TEXTOID}, {"payload", JSONOID},	   {"headers", JSONBOID},
};

/* The columns that a JSON message is read into. */
typedef struct Members
{
	List *names;
	List *types;
} Members;

/* A member that has two roles gets the type of the first. */
static void
add_member(Members *members, const char *name, Oid type)
{
	ListCell *cell;

	if (name == NULL)
		return;
	foreach (cell, members->names)
		if (strcmp(lfirst(cell), name) == 0)
			return;
	members->names = lappend(members->names, pstrdup(name));
	members->types = lappend_oid(members->types, type);
}

static TupleDesc
describe_members(const OutboxOptions *options)
{
	const char *texts[] = {
		options->id_column,
		options->route_column,
		options->key_column,
		options->payload_column,
		options->type_column ? options->type_column : USUAL_TYPE_COLUMN,
		options->tracing_column ? options->tracing_column : USUAL_TRACING_COLUMN,
	};
	Members members = {NIL, NIL};
	TupleDesc description;
	List *placements;
	ListCell *cell;

	add_member(&members, options->timestamp_column, TIMESTAMPTZOID);
	add_member(&members, options->schema_version_column, INT8OID);
	add_member(&members, options->headers_column ? options->headers_column : USUAL_HEADERS_COLUMN,
			   JSONBOID);
	(void) placements_parse(options->placement, &placements);
	foreach (cell, placements)
		if (((Placement *) lfirst(cell))->place == PLACE_PARTITION)
			add_member(&members, ((Placement *) lfirst(cell))->column, INT8OID);
	foreach (cell, placements)
		add_member(&members, ((Placement *) lfirst(cell))->column, TEXTOID);
	for (size_t i = 0; i < lengthof(texts); i++)
		add_member(&members, texts[i], TEXTOID);

	description = CreateTemplateTupleDesc(list_length(members.names));
	for (int i = 0; i < description->natts; i++)
		TupleDescInitEntry(description, (AttrNumber) (i + 1), list_nth(members.names, i),
						   list_nth_oid(members.types, i), -1, 0);
	return description;
}

JsonOutbox *
json_outbox_create(const Options *options)
{
	JsonOutbox *outbox = palloc(sizeof(JsonOutbox));

	outbox->columns = describe_members(&options->outbox);
	outbox->row = row_create(outbox->columns->natts);
	outbox->outbox = outbox_create(outbox->columns, "a logical message", InvalidOid, options);
	outbox->has_usual_tracing = options->outbox.tracing_column == NULL;
	outbox->keeps_json = options->values.datatype_mode == DATATYPES_DEBEZIUM;
	if (outbox->keeps_json)
		outbox_expect_json_members(outbox->outbox);
	return outbox;
}

static Datum
convert(JsonbValue *member, const char *text, Oid type)
{
	if (type == JSONBOID)
		return JsonbPGetDatum(JsonbValueToJsonb(member));
	if (type == INT8OID)
		return Int64GetDatum(pg_strtoint64(text));
	if (type == TEXTOID)
		return CStringGetTextDatum(text);

	/* A number is milliseconds since 1970, as Kafka has it. */
	if (member->type == jbvNumeric)
		return DirectFunctionCall1(float8_timestamptz,
								   Float8GetDatum((double) pg_strtoint64(text) / 1000));
	return DirectFunctionCall3(timestamptz_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid),
							   Int32GetDatum(-1));
}

static JsonbValue *
member_of(Jsonb *object, const char *name)
{
	return getKeyJsonValueFromContainer(&object->root, name, (int) strlen(name), NULL);
}

/*
 * There are two usual names for the trace context. A table has a column with one of them, but each
 * message may use either.
 */
static const char *
member_for(const JsonOutbox *outbox, Jsonb *object, const char *column)
{
	if (outbox->has_usual_tracing && strcmp(column, USUAL_TRACING_COLUMN) == 0 &&
		member_of(object, column) == NULL)
		return TRACEPARENT;
	return column;
}

void
json_outbox_read(JsonOutbox *outbox, Bytes content)
{
	Jsonb *object;

	size_limit_check(content.length);

	/* The content is bytes, which need not be text at all. */
	pg_verifymbstr(content.data, content.length, false);
	object = DatumGetJsonbP(
		DirectFunctionCall1(jsonb_in, CStringGetDatum(pnstrdup(content.data, content.length))));
	if (!JB_ROOT_IS_OBJECT(object))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errreason(REASON_EVENT_BLOCKED),
				errmsg("a logical message with an outbox prefix is not a JSON object"),
				errhint("Narrow outbox.message.prefixes if it was not meant as an event."));

	for (int i = 0; i < outbox->columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(outbox->columns, i);
		const char *name = member_for(outbox, object, NameStr(column->attname));
		JsonbValue *member = member_of(object, name);
		const char *text = json_member_text(member);

		outbox->row.nulls[i] = text == NULL;

		/* From the message's own text, since jsonb has reordered the members of objects. */
		if (text != NULL && outbox->keeps_json && column->atttypid == TEXTOID)
			outbox->row.values[i] = DirectFunctionCall2(
				json_object_field,
				PointerGetDatum(cstring_to_text_with_len(content.data, content.length)),
				CStringGetTextDatum(name));
		else if (text != NULL)
			outbox->row.values[i] = convert(member, text, column->atttypid);
	}
}

/* Returns the name if it is that of one of the leading columns, which suit any role. */
static const char *
text_column_or(const char *name, const char *fallback)
{
	for (int i = 0; name != NULL && i <= EMITTED_TYPE; i++)
		if (strcmp(name, columns[i].name) == 0)
			return name;
	return fallback;
}

Outbox *
emitted_outbox_create(const Options *pipeline_options)
{
	TupleDesc description = CreateTemplateTupleDesc(EMITTED_COLUMNS);
	Options *options = options_for_table(pipeline_options, NIL);
	OutboxOptions *outbox = &options->outbox;

	for (int i = 0; i < EMITTED_COLUMNS; i++)
		TupleDescInitEntry(description, (AttrNumber) (i + 1), columns[i].name, columns[i].type, -1,
						   0);

	outbox->id_column = columns[EMITTED_ID].name;
	outbox->route_column =
		text_column_or(outbox->route_column, columns[EMITTED_AGGREGATE_TYPE].name);
	outbox->key_column = text_column_or(outbox->key_column, columns[EMITTED_AGGREGATE_ID].name);
	outbox->type_column = text_column_or(outbox->type_column, NULL);
	outbox->payload_column = columns[EMITTED_PAYLOAD].name;
	outbox->headers_column = outbox->timestamp_column = NULL;
	outbox->tracing_column = outbox->schema_version_column = NULL;
	outbox->missing_placement = MISSING_IGNORE;
	return outbox_create(description, "cdc_emit()", InvalidOid, options);
}

static void
compute_mac(const char *body, int length, FullTransactionId xid, const EmitKey *key, uint8 *mac)
{
	pg_hmac_ctx *hmac = pg_hmac_create(PG_SHA256);
	uint64 transaction = pg_hton64(U64FromFullTransactionId(xid));
	uint8 digest[PG_SHA256_DIGEST_LENGTH];

	if (pg_hmac_init(hmac, key->bytes, sizeof(key->bytes)) < 0 ||
		pg_hmac_update(hmac, (const uint8 *) &transaction, sizeof(transaction)) < 0 ||
		pg_hmac_update(hmac, (const uint8 *) body, length) < 0 ||
		pg_hmac_final(hmac, digest, sizeof(digest)) < 0)
		elog(ERROR, "could not compute an HMAC: %s", pg_hmac_error(hmac));
	pg_hmac_free(hmac);
	memcpy(mac, digest, MAC_SIZE);
}

Bytes
emitted_write(const EmittedEvent *event, FullTransactionId xid, const EmitKey *key)
{
	StringInfoData message;

	initStringInfo(&message);
	appendStringInfoSpaces(&message, MAC_SIZE);
	pq_sendint8(&message, FORMAT);
	pq_sendint32(&message, event->sequence);
	pq_sendint16(&message, event->pipeline_count);
	pq_sendbytes(&message, (const char *) event->pipelines, event->pipeline_count * UUID_LEN);
	pq_sendbytes(&message, DatumGetPointer(event->values[EMITTED_ID]), UUID_LEN);
	for (int i = EMITTED_ID + 1; i < EMITTED_COLUMNS; i++)
	{
		const struct varlena *value =
			event->nulls[i] ? NULL : PG_DETOAST_DATUM_PACKED(event->values[i]);

		pq_sendint32(&message, value ? (int) VARSIZE_ANY_EXHDR(value) : NULL_LENGTH);
		if (value != NULL)
			pq_sendbytes(&message, VARDATA_ANY(value), (int) VARSIZE_ANY_EXHDR(value));
	}
	compute_mac(message.data + MAC_SIZE, message.len - MAC_SIZE, xid, key, (uint8 *) message.data);
	return (Bytes){message.data, message.len};
}

/* The slot keeps every xid that is still to be decoded within one wraparound of the next xid. */
static FullTransactionId
with_epoch(TransactionId xid)
{
	FullTransactionId next = ReadNextFullTransactionId();

	return FullTransactionIdFromU64(U64FromFullTransactionId(next) -
									(uint32) (XidFromFullTransactionId(next) - xid));
}

static bool
is_authentic(Bytes message, TransactionId xid, const EmitKey *key)
{
	uint8 mac[MAC_SIZE];
	uint8 difference = 0;

	if (key == NULL || !TransactionIdIsValid(xid) || message.length <= MAC_SIZE)
		return false;
	compute_mac(message.data + MAC_SIZE, message.length - MAC_SIZE, with_epoch(xid), key, mac);
	for (int i = 0; i < MAC_SIZE; i++)
		difference |= mac[i] ^ (uint8) message.data[i];
	return difference == 0;
}

bool
emitted_read(Bytes message, TransactionId xid, const EmitKey *key, EmittedEvent *event)
{
	StringInfoData body = {(char *) message.data, message.length, .cursor = MAC_SIZE};

	/* Nothing is parsed before this, so no forgery can raise an error. */
	if (!is_authentic(message, xid, key))
		return false;
	if (pq_getmsgbyte(&body) != FORMAT)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("an event was emitted by a later release of outbox_cdc"),
				errhint("Install that release."));

	event->sequence = pq_getmsgint(&body, 4);
	event->pipeline_count = (int) pq_getmsgint(&body, 2);
	event->pipelines = (const pg_uuid_t *) pq_getmsgbytes(&body, event->pipeline_count * UUID_LEN);
	event->values[EMITTED_ID] = PointerGetDatum(pq_getmsgbytes(&body, UUID_LEN));
	event->nulls[EMITTED_ID] = false;
	for (int i = EMITTED_ID + 1; i < EMITTED_COLUMNS; i++)
	{
		int length = (int) pq_getmsgint(&body, 4);

		/* The result is a valid varlena of any type, not only of text. */
		event->nulls[i] = length == NULL_LENGTH;
		if (!event->nulls[i])
			event->values[i] =
				PointerGetDatum(cstring_to_text_with_len(pq_getmsgbytes(&body, length), length));
	}
	return true;
}

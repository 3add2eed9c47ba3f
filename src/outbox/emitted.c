/*
 * emitted.c
 *		The format of cdc_emit()'s messages.
 *
 * Any role may write a logical message with any prefix, so ours start with an HMAC of the rest and
 * of the top-level transaction's id. A copy fails in any other transaction, and in the same one its
 * sequence number gives it away. Messages may outlast an upgrade in the WAL, so a format, once
 * released, stays readable.
 *
 *	 MAC[16] format[1] sequence[4] count[2] pipeline[16]... id[16] (length[4] bytes)...
 *
 * Numbers are in network order, and a null's length is -1.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hmac.h"
#include "common/sha2.h"
#include "libpq/pqformat.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"

#include "compat.h"
#include "outbox/emitted.h"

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

/* Only the first few are text that can play any part. */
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
emitted_seal(const EmittedEvent *event, FullTransactionId xid, const EmitKey *key)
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

/* The slot keeps any xid that is still to be decoded within one wraparound of the next. */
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
emitted_open(Bytes message, TransactionId xid, const EmitKey *key, EmittedEvent *event)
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

		/* This makes a varlena of any type. */
		event->nulls[i] = length == NULL_LENGTH;
		if (!event->nulls[i])
			event->values[i] =
				PointerGetDatum(cstring_to_text_with_len(pq_getmsgbytes(&body, length), length));
	}
	return true;
}

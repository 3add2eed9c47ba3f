/*
 * frame.c
 *		The stored form of a segment's records.
 *
 * Users' databases hold these frames across upgrades, so every release must read this format, and
 * t/246_spool_bytes.pl has a frame that must keep opening. All numbers are in network byte order,
 * and their sizes in bytes are in parentheses. A "string" ends with a NUL. "bytes" is a length (4)
 * and that many bytes, or the length -1 for a null.
 *
 * A frame is a checksum (4), the version (1), and its entries as one Zstandard frame that states
 * their size. The checksum is the CRC-32C of the pipeline's UUID (16), the segment's number,
 * first_lsn and last_lsn (8 each), and the rest of the frame. Each entry is a letter (1) and these
 * fields:
 *
 *		B	a transaction: the end of its commit record (8)
 *		T	a topic: partitions (4), replicas (4), name (string)
 *		S	a schema: its subject, a NUL and its text (bytes)
 *		O	an outbox row has been routed: its table (4), its xid (4)
 *		C	the next record's condition: its ConditionKind (1), the table's name (string)
 *		R	a record: commit_lsn (8), ordinal (8), timestamp (8), partition (4), table (4), op (1),
 *			topic (4), key schema (4), value schema (4), key (bytes), value (bytes), the number of
 *			headers (2), and each one's name (bytes) and value (bytes)
 *
 * O and R entries belong to the last B. A frame that begins within a transaction repeats that B,
 * and a record names its topic and schemas by their place among the frame's earlier T or S entries,
 * counting from 1. So each frame can be read without any other.
 *
 * In a record, the timestamp is in milliseconds since 1970, or 0 for the time of sending. The
 * partition -1 leaves the choice to the key, and 0 stands for no table or no schema. The op is an
 * envelope's, 's' for a schema change, '!' for an unencoded record, or 0. A key or a value that has
 * a schema has room for the schema's id.
 */
#include "postgres.h"

#include <zstd.h>

#include "access/transam.h"
#include "libpq/pqformat.h"
#include "port/pg_crc32c.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/uuid.h"

#include "worker/spool/frame.h"

#define FRAME_VERSION 1
#define CHECKSUM_SIZE 4
#define PREFIX_SIZE (CHECKSUM_SIZE + 1)
#define COMPRESSION_LEVEL 1

#define ENTRY_TRANSACTION 'B'
#define ENTRY_TOPIC 'T'
#define ENTRY_SCHEMA 'S'
#define ENTRY_RECEIPT 'O'
#define ENTRY_CONDITION 'C'
#define ENTRY_RECORD 'R'

/* ---- Writing ---- */

static inline void
put_bytes(StringInfo entries, Bytes bytes)
{
	pq_sendint32(entries, bytes.data ? bytes.length : FRAME_NULL);
	if (bytes.data != NULL)
		appendBinaryStringInfoNT(entries, bytes.data, bytes.length);
}

static void
put_string(StringInfo entries, const char *string)
{
	pq_sendbytes(entries, string, (int) strlen(string) + 1);
}

static uint32
declare_topic(FrameWriter *writer, Topic *topic)
{
	if (unlikely(topic->sink_handle <= writer->topics.base))
	{
		topic->sink_handle = ++writer->topics.last;
		pq_sendbyte(&writer->entries, ENTRY_TOPIC);
		pq_sendint32(&writer->entries, topic->partitions);
		pq_sendint32(&writer->entries, topic->replicas);
		put_string(&writer->entries, topic->name);
	}
	return topic->sink_handle - writer->topics.base;
}

static uint32
declare_schema(FrameWriter *writer, RecordSchema *schema)
{
	if (schema == NULL)
		return NO_SCHEMA;
	if (unlikely(schema->sink_handle <= writer->schemas.base))
	{
		schema->sink_handle = ++writer->schemas.last;
		pq_sendbyte(&writer->entries, ENTRY_SCHEMA);
		put_bytes(&writer->entries, schema->definition);
	}
	return schema->sink_handle - writer->schemas.base;
}

void
frame_add_transaction(FrameWriter *writer, XLogRecPtr commit_end)
{
	pq_sendbyte(&writer->entries, ENTRY_TRANSACTION);
	pq_sendint64(&writer->entries, commit_end);
}

void
frame_add_record(FrameWriter *writer, const Record *record)
{
	StringInfo entries = &writer->entries;
	uint32 topic = declare_topic(writer, record->topic);
	uint32 key_schema = declare_schema(writer, record->key_schema);
	uint32 value_schema = declare_schema(writer, record->value_schema);

	if (unlikely(record->condition != NULL))
	{
		pq_sendbyte(entries, ENTRY_CONDITION);
		pq_sendbyte(entries, record->condition->kind);
		put_string(entries, record->condition->table_name);
	}
	pq_sendbyte(entries, ENTRY_RECORD);
	pq_sendint64(entries, record->event.commit_lsn);
	pq_sendint64(entries, record->event.ordinal);
	pq_sendint64(entries, record->timestamp);
	pq_sendint32(entries, record->partition);
	pq_sendint32(entries, record_table(record));
	pq_sendbyte(entries, record->op);
	pq_sendint32(entries, topic);
	pq_sendint32(entries, key_schema);
	pq_sendint32(entries, value_schema);
	put_bytes(entries, record->key);
	put_bytes(entries, record->value);
	pq_sendint16(entries, record->header_count);
	for (int i = 0; i < record->header_count; i++)
	{
		put_bytes(entries, record->headers[i].name);
		put_bytes(entries, record->headers[i].value);
	}
}

void
frame_add_receipt(FrameWriter *writer, Oid table, TransactionId xid)
{
	pq_sendbyte(&writer->entries, ENTRY_RECEIPT);
	pq_sendint32(&writer->entries, table);
	pq_sendint32(&writer->entries, xid);
}

/* The result is in network byte order. */
static uint32
checksum_of(const Pipeline *pipeline, const Segment *segment)
{
	uint64 place[] = {pg_hton64(segment->number), pg_hton64(segment->first_lsn),
					  pg_hton64(segment->last_lsn)};
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, pipeline_uuid(pipeline)->data, UUID_LEN);
	COMP_CRC32C(crc, place, sizeof(place));
	COMP_CRC32C(crc, segment->frame.data + CHECKSUM_SIZE, segment->frame.length - CHECKSUM_SIZE);
	FIN_CRC32C(crc);
	return pg_hton32(crc);
}

/* With a frame that has passed its checksum, only a lack of memory can make the library fail. */
static size_t
check_zstd(size_t result)
{
	if (ZSTD_isError(result))
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("could not compress or decompress a segment of the spool: %s",
					   ZSTD_getErrorName(result)));
	return result;
}

void
frame_seal(FrameWriter *writer, const Pipeline *pipeline, Segment *segment)
{
	size_t room = ZSTD_compressBound(writer->entries.len);
	char *frame = palloc(PREFIX_SIZE + room);
	size_t length = check_zstd(ZSTD_compress(frame + PREFIX_SIZE, room, writer->entries.data,
											 writer->entries.len, COMPRESSION_LEVEL));
	uint32 checksum;

	frame[CHECKSUM_SIZE] = FRAME_VERSION;
	segment->frame = (Bytes){frame, (int) (PREFIX_SIZE + length)};
	checksum = checksum_of(pipeline, segment);
	memcpy(frame, &checksum, CHECKSUM_SIZE);

	resetStringInfo(&writer->entries);
	writer->topics.base = writer->topics.last;
	writer->schemas.base = writer->schemas.last;
}

/* ---- Reading ---- */

bool
frame_is_sound(const Pipeline *pipeline, const Segment *segment)
{
	uint32 checksum;

	if (segment->frame.length <= PREFIX_SIZE)
		return false;
	checksum = checksum_of(pipeline, segment);
	return memcmp(segment->frame.data, &checksum, CHECKSUM_SIZE) == 0 &&
		   segment->frame.data[CHECKSUM_SIZE] == FRAME_VERSION;
}

static Bytes
take_bytes(StringInfo entries)
{
	int length = (int) pq_getmsgint(entries, 4);

	return length == FRAME_NULL ? BYTES_NULL : (Bytes){pq_getmsgbytes(entries, length), length};
}

static Topic *
take_topic(StringInfo entries)
{
	Topic *topic = palloc0(sizeof(Topic));

	topic->partitions = (int) pq_getmsgint(entries, 4);
	topic->replicas = (int) pq_getmsgint(entries, 4);
	topic->name = pq_getmsgrawstring(entries);
	return topic;
}

static RecordSchema *
take_schema(StringInfo entries)
{
	RecordSchema *schema = palloc0(sizeof(RecordSchema));

	schema->definition = take_bytes(entries);
	return schema;
}

static void *
take_declared(StringInfo entries, const List *declared)
{
	uint32 place = pq_getmsgint(entries, 4);

	if (place > (uint32) list_length(declared))
		elog(ERROR, "a spooled record names a topic or a schema that its frame lacks");
	return place == 0 ? NULL : list_nth(declared, (int) place - 1);
}

/* A sink keeps its state for a table in the source, so sources last as long as the process. */
static RecordSource *
source_for(Oid table)
{
	static HTAB *sources = NULL;
	RecordSource *source;
	bool found;

	if (!OidIsValid(table))
		return NULL;
	if (sources == NULL)
		sources = hash_create("outbox_cdc spooled tables", 64,
							  &(HASHCTL){.keysize = sizeof(Oid), .entrysize = sizeof(RecordSource)},
							  HASH_ELEM | HASH_BLOBS);
	source = hash_search(sources, &table, HASH_ENTER, &found);
	if (!found)
		source->sink_state = NULL;
	return source;
}

static void
take_record(StringInfo entries, const List *topics, const List *schemas, Record *record)
{
	record_start(record, NULL);
	record->event.commit_lsn = pq_getmsgint64(entries);
	record->event.ordinal = pq_getmsgint64(entries);
	record->timestamp = pq_getmsgint64(entries);
	record->partition = (int32) pq_getmsgint(entries, 4);
	record->source = source_for(pq_getmsgint(entries, 4));
	record->op = (char) pq_getmsgbyte(entries);
	record->topic = take_declared(entries, topics);
	record->key_schema = take_declared(entries, schemas);
	record->value_schema = take_declared(entries, schemas);
	record->key = take_bytes(entries);
	record->value = take_bytes(entries);
	record->header_count = (int) pq_getmsgint(entries, 2);
	if (record->topic == NULL || record->header_count > RECORD_MAX_HEADERS)
		elog(ERROR, "a spooled record is malformed");
	for (int i = 0; i < record->header_count; i++)
	{
		record->headers[i].name = take_bytes(entries);
		record->headers[i].value = take_bytes(entries);
	}
}

static StringInfoData
decompress(Bytes frame)
{
	const char *compressed = frame.data + PREFIX_SIZE;
	size_t length = frame.length - PREFIX_SIZE;
	uint64 size = Min(ZSTD_getFrameContentSize(compressed, length), MaxAllocSize);
	StringInfoData entries = {palloc(size + 1)};

	entries.len = (int) check_zstd(ZSTD_decompress(entries.data, size, compressed, length));
	entries.data[entries.len] = '\0';
	return entries;
}

void
frame_replay(Bytes frame, RecordSink *sink)
{
	StringInfoData entries = decompress(frame);
	XLogRecPtr commit_end = InvalidXLogRecPtr;
	List *topics = NIL;
	List *schemas = NIL;
	RecordCondition condition = {0};
	Record record;

	while (entries.cursor < entries.len)
	{
		int kind = pq_getmsgbyte(&entries);

		if (kind == ENTRY_RECORD)
		{
			take_record(&entries, topics, schemas, &record);
			record.condition = condition.table_name ? &condition : NULL;
			sink->enqueue(sink, &record);
			condition.table_name = NULL;
		}
		else if (kind == ENTRY_CONDITION)
		{
			condition.kind = pq_getmsgbyte(&entries);
			condition.table_name = pq_getmsgrawstring(&entries);
		}
		else if (kind == ENTRY_TRANSACTION)
		{
			commit_end = pq_getmsgint64(&entries);
			sink->begin(sink, InvalidTransactionId, commit_end);
		}
		else if (kind == ENTRY_RECEIPT)
		{
			Oid table = pq_getmsgint(&entries, 4);

			sink->outbox_row_enqueued(table, pq_getmsgint(&entries, 4), commit_end);
		}
		else if (kind == ENTRY_TOPIC)
			topics = lappend(topics, take_topic(&entries));
		else if (kind == ENTRY_SCHEMA)
			schemas = lappend(schemas, take_schema(&entries));
		else
			elog(ERROR, "a spooled frame has an entry of unknown kind %d", kind);
	}
}

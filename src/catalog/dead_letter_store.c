/*
 * dead_letter_store.c
 *		Reads and writes outbox_cdc.dead_letter.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/pg_lsn.h"

#include "catalog/dead_letter_store.h"
#include "catalog/query.h"
#include "catalog/snapshot_job.h"
#include "common/event_id.h"
#include "common/record_pack.h"
#include "common/scratch_file.h"
#include "compat.h"
#include "snapshot/reader_conn.h"

#define COLUMNS                                                                                    \
	"pipeline, event_id, epoch, commit_lsn, error, tbl, size, topic, partitions, replicas,"        \
	" partition, timestamp_ms, key, value, key_schema, value_schema, header_names, header_values"

typedef enum Column
{
	PIPELINE,
	EVENT_ID,
	EPOCH_NUMBER,
	COMMIT_LSN,
	ERROR_TEXT,
	TABLE,
	SIZE,
	TOPIC,
	PARTITIONS,
	REPLICAS,
	PARTITION_NUMBER,
	TIMESTAMP_MS,
	KEY,
	VALUE,
	KEY_SCHEMA,
	VALUE_SCHEMA,
	HEADER_NAMES,
	HEADER_VALUES,
	COLUMN_COUNT,
} Column;

static const Oid column_types[COLUMN_COUNT] = {
	UUIDOID,  TEXTOID,	INT4OID,  LSNOID,	TEXTOID,	   REGCLASSOID,
	INT8OID,  TEXTOID,	INT4OID,  INT4OID,	INT4OID,	   INT8OID,
	BYTEAOID, BYTEAOID, BYTEAOID, BYTEAOID, BYTEAARRAYOID, BYTEAARRAYOID,
};

#define CLOSE_LETTERS                                                                              \
	"UPDATE outbox_cdc.dead_letter"                                                                \
	"   SET state = 'closed', key = NULL, value = NULL, key_schema = NULL, value_schema = NULL,"   \
	"       header_names = NULL, header_values = NULL"

/* A snapshot's row can come again for as long as its job is unfinished. */
#define SNAPSHOT_GOES_ON                                                                           \
	"EXISTS (SELECT FROM outbox_cdc.snapshot WHERE pipeline = l.pipeline AND " UNFINISHED_JOB ")"

static NullableDatum
datum_of(Bytes bytes)
{
	if (bytes.data == NULL)
		return (NullableDatum){.isnull = true};
	return (NullableDatum){PointerGetDatum(cstring_to_text_with_len(bytes.data, bytes.length))};
}

static Bytes
bytes_in(NullableDatum datum)
{
	const bytea *bytes = (const bytea *) DatumGetPointer(datum.value);

	return datum.isnull ? BYTES_NULL : (Bytes){VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes)};
}

static NullableDatum
headers_to_array(const Record *record, Column column)
{
	ArrayBuildState *array = initArrayResult(BYTEAOID, CurrentMemoryContext, false);

	for (int i = 0; i < record->header_count; i++)
	{
		const RecordHeader *header = &record->headers[i];
		NullableDatum item = datum_of(column == HEADER_NAMES ? header->name : header->value);

		accumArrayResult(array, item.value, item.isnull, BYTEAOID, CurrentMemoryContext);
	}
	return (NullableDatum){makeArrayResult(array, CurrentMemoryContext)};
}

static void
headers_from_array(NullableDatum array, Column column, Record *record)
{
	ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(array.value), 0, NULL);
	RecordHeader *header = record->headers;
	NullableDatum item;

	for (; header < record->headers + RECORD_MAX_HEADERS &&
		   array_iterate(iterator, &item.value, &item.isnull);
		 header++)
		*(column == HEADER_NAMES ? &header->name : &header->value) = bytes_in(item);
	record->header_count = (int) (header - record->headers);
}

void
letter_insert(const Pipeline *pipeline, const Letter *letter)
{
	const Record *record = &letter->record;
	NullableDatum values[COLUMN_COUNT] = {
		[PIPELINE] = {PointerGetDatum(pipeline_uuid(pipeline))},
		[EVENT_ID] = datum_of(bytes_of(event_id_of(letter->epoch, record->event))),
		[EPOCH_NUMBER] = {UInt32GetDatum(letter->epoch)},
		[COMMIT_LSN] = {LSNGetDatum(record->event.commit_lsn)},
		[ERROR_TEXT] = datum_of(bytes_of(letter->error)),
		[TABLE] = {ObjectIdGetDatum(letter->source.table), !OidIsValid(letter->source.table)},
		[SIZE] = {UInt64GetDatum(record_size(record))},
		[TOPIC] = datum_of(record->op == OP_UNENCODED ? BYTES_NULL : bytes_of(letter->topic.name)),
		[PARTITIONS] = {Int32GetDatum(letter->topic.partitions)},
		[REPLICAS] = {Int32GetDatum(letter->topic.replicas)},
		[PARTITION_NUMBER] = {Int32GetDatum(record->partition)},
		[TIMESTAMP_MS] = {Int64GetDatum(record->timestamp)},
		[KEY] = datum_of(record->key),
		[VALUE] = datum_of(record->value),
		[KEY_SCHEMA] = datum_of(letter->schemas[0].definition),
		[VALUE_SCHEMA] = datum_of(letter->schemas[1].definition),
		[HEADER_NAMES] = headers_to_array(record, HEADER_NAMES),
		[HEADER_VALUES] = headers_to_array(record, HEADER_VALUES),
	};

	catalog_run_typed("INSERT INTO outbox_cdc.dead_letter (" COLUMNS ")"
					  " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15,"
					  "         $16, $17, $18)"
					  " ON CONFLICT DO NOTHING",
					  COLUMN_COUNT, column_types, values);
}

static RecordSchema *
schema_in(NullableDatum datum, RecordSchema *schema)
{
	schema->definition = bytes_in(datum);
	return datum.isnull ? NULL : schema;
}

static Letter *
letter_from_row(const CatalogRow *row)
{
	Letter *letter = palloc0(sizeof(Letter));
	Record *record = &letter->record;

	letter->id = row_get_int(row, "id");
	letter->event_id = row_get_text(row, "event_id");
	letter->epoch = row_get_int(row, "epoch");
	letter->error = row_get_text(row, "error");
	letter->source.table = row_get_oid(row, "tbl");
	letter->topic = (Topic){row_get_datum(row, "topic").isnull ? "" : row_get_text(row, "topic"),
							row_get_int(row, "partitions"), row_get_int(row, "replicas")};

	record_start(record, &letter->topic);
	record->source = &letter->source;
	record->event = event_id_position(letter->event_id);
	if (row_get_datum(row, "topic").isnull)
		record->op = OP_UNENCODED;
	record->partition = row_get_int(row, "partition");
	record->timestamp = row_get_int(row, "timestamp_ms");
	record->key = bytes_in(row_get_datum(row, "key"));
	record->value = bytes_in(row_get_datum(row, "value"));
	record->key_schema = schema_in(row_get_datum(row, "key_schema"), &letter->schemas[0]);
	record->value_schema = schema_in(row_get_datum(row, "value_schema"), &letter->schemas[1]);
	headers_from_array(row_get_datum(row, "header_names"), HEADER_NAMES, record);
	headers_from_array(row_get_datum(row, "header_values"), HEADER_VALUES, record);
	return letter;
}

Letter *
letter_next_queued(const Pipeline *pipeline, LetterCursor *cursor)
{
	static const Oid types[] = {UUIDOID, TEXTOID, INT8OID};
	NullableDatum values[] = {{PointerGetDatum(pipeline_uuid(pipeline))},
							  {CStringGetTextDatum(cursor->place)},
							  {Int64GetDatum(cursor->id)}};
	List *rows = catalog_run_typed("SELECT " COLUMNS ", id FROM outbox_cdc.dead_letter"
								   " WHERE pipeline = $1 AND state = 'queued'"
								   "   AND (" LETTER_PLACE ", id) > ($2, $3)"
								   " ORDER BY " LETTER_PLACE ", id LIMIT 1",
								   lengthof(types), types, values);
	Letter *letter;

	if (rows == NIL)
		return NULL;
	letter = letter_from_row(linitial(rows));
	*cursor = (LetterCursor){.id = letter->id};
	if (letter->record.event.commit_lsn != InvalidXLogRecPtr)
		strlcpy(cursor->place, letter->event_id, sizeof(cursor->place));
	return letter;
}

List *
letter_ids_ahead(const Pipeline *pipeline)
{
	EventPosition first = {pipeline->known_lsn, 0};
	EventPosition last = {PG_UINT64_MAX, 0};
	List *rows = catalog_run("SELECT event_id FROM outbox_cdc.dead_letter"
							 " WHERE pipeline = $1::uuid AND event_id BETWEEN $2 AND $3"
							 " UNION ALL "
							 "SELECT event_id FROM outbox_cdc.dead_letter l"
							 " WHERE pipeline = $1::uuid AND event_id > $4 AND " SNAPSHOT_GOES_ON,
							 pipeline->id, event_id_of(pipeline->epoch, first),
							 event_id_of(pipeline->epoch, last), SNAPSHOT_ID_PREFIX);

	return rows_get_texts(rows, "event_id");
}

int64
letter_count(const Pipeline *pipeline)
{
	List *rows = catalog_run("SELECT count(*) FROM outbox_cdc.dead_letter"
							 " WHERE pipeline = $1::uuid AND state IN ('held', 'queued')",
							 pipeline->id);

	return row_get_int(linitial(rows), "count");
}

void
letter_hold_again(const Pipeline *pipeline, const char *event_id, const char *error)
{
	catalog_run("UPDATE outbox_cdc.dead_letter SET state = 'held', error = $3"
				" WHERE pipeline = $1::uuid AND state = 'queued' AND event_id = $2",
				pipeline->id, event_id, error);
}

void
letter_close_sent(const Pipeline *pipeline, const char *event_ids)
{
	catalog_run(CLOSE_LETTERS
				" WHERE pipeline = $1::uuid AND state = 'queued' AND event_id = ANY ($2::text[])",
				pipeline->id, event_ids);
}

const char *
letter_close(const Pipeline *pipeline, const char *event_id)
{
	List *rows = catalog_run(CLOSE_LETTERS " WHERE pipeline = $1::uuid AND event_id = $2"
										   "   AND state <> 'closed' RETURNING error",
							 pipeline->id, event_id);

	return rows ? row_get_text(linitial(rows), "error") : NULL;
}

void
letter_forget_closed(void)
{
	catalog_run("DELETE FROM outbox_cdc.dead_letter l"
				" USING outbox_cdc.pipeline p JOIN outbox_cdc.progress r ON r.pipeline = p.id"
				"  LEFT JOIN pg_replication_slots s USING (slot_name)"
				" WHERE l.pipeline = p.id AND l.state = 'closed'"
				"   AND CASE WHEN l.commit_lsn = '0/0' THEN NOT " SNAPSHOT_GOES_ON
				"            ELSE l.epoch <> r.epoch OR l.commit_lsn < s.restart_lsn END");
}

/*
 * Carries a dead letter from a worker to its manager.
 *
 * It may be larger than the shared memory that a container allows.
 */

typedef struct LetterHead
{
	uint32 epoch;
	Oid table;
	XLogRecPtr commit_lsn;
} LetterHead;

void
letter_write_file(const Pipeline *pipeline, const Record *record, const char *error)
{
	LetterHead head = {pipeline->epoch, record_table(record), record->event.commit_lsn};
	RecordSchema key_schema = {.sink_handle = 1};
	RecordSchema value_schema = {.sink_handle = 2};
	Record numbered = *record;
	Topic topic = *record->topic;
	StringInfoData out;

	if (record->key_schema != NULL)
	{
		key_schema.definition = record->key_schema->definition;
		numbered.key_schema = &key_schema;
	}
	if (record->value_schema != NULL)
	{
		value_schema.definition = record->value_schema->definition;
		numbered.value_schema = &value_schema;
	}

	initStringInfo(&out);
	message_put_bytes(&out, (Bytes){(const char *) &head, sizeof(head)});
	message_put_bytes(&out, (Bytes){error, (int) strlen(error) + 1});
	message_put_bytes(&out, key_schema.definition);
	message_put_bytes(&out, value_schema.definition);
	message_put_topic(&out, record->topic);
	topic.sink_handle = 1;
	numbered.topic = &topic;
	enlargeStringInfo(&out, (int) record_packed_size(record));
	record_pack(out.data + out.len, &numbered);
	out.len += (int) record_packed_size(record);
	scratch_write(scratch_path(pipeline->id, SCRATCH_DEAD_LETTER), out.data, out.len);
	pfree(out.data);
}

Letter *
letter_read_file(const Pipeline *pipeline)
{
	Letter *letter = palloc0(sizeof(Letter));
	StringInfoData contents;
	LetterHead head;
	Bytes rest;

	if (!scratch_read(scratch_path(pipeline->id, SCRATCH_DEAD_LETTER), &contents))
		return NULL;
	rest = (Bytes){contents.data, contents.len};
	memcpy(&head, message_take_bytes(&rest).data, sizeof(head));
	letter->epoch = head.epoch;
	letter->source.table = head.table;
	letter->error = message_take_bytes(&rest).data;
	letter->schemas[0].definition = message_take_bytes(&rest);
	letter->schemas[1].definition = message_take_bytes(&rest);
	letter->topic = message_take_topic(&rest);
	record_unpack(&(Span){rest.data, rest.length}, &letter->topic, letter->schemas, &letter->record);
	letter->record.source = &letter->source;
	letter->record.event.commit_lsn = head.commit_lsn;
	return letter;
}

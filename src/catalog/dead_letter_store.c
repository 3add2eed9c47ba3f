/*
 * dead_letter_store.c
 *		Reads and writes outbox_cdc.dead_letter.
 *
 * A dead letter is held until cdc_resend() queues it. It is closed once Kafka has it, or by
 * cdc_discard(). A closed one keeps only its event id, so that the event is not sent if it is
 * decoded again, and it is deleted once that cannot happen any more.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "catalog/dead_letter_store.h"
#include "catalog/query.h"
#include "catalog/snapshot_job.h"
#include "catalog/spool_store.h"
#include "common/event_id.h"
#include "common/scratch_file.h"
#include "compat.h"

#define COLUMNS                                                                                    \
	"pipeline, event_id, epoch, commit_lsn, error, tbl, size, topic, partitions, replicas,"        \
	" partition, timestamp_ms, key, value, key_schema, value_schema, header_names, header_values"

/* The columns above, in the order in which they are in the scratch file and in the INSERT. */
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
	KEY, /* from here on they are bytea */
	VALUE,
	KEY_SCHEMA,
	VALUE_SCHEMA,
	HEADER_NAMES, /* and from here on bytea[] */
	HEADER_VALUES,
	COLUMN_COUNT,
} Column;

/*
 * Rejections can come late, so dead letters are not stored in the order of their events. That order
 * is by this expression and then by id, which puts the rows of snapshots first.
 */
#define LETTER_PLACE "CASE WHEN commit_lsn = '0/0' THEN '' ELSE event_id END"

#define CLOSE_LETTERS                                                                              \
	"UPDATE outbox_cdc.dead_letter"                                                                \
	"   SET state = 'closed', key = NULL, value = NULL, key_schema = NULL, value_schema = NULL,"   \
	"       header_names = NULL, header_values = NULL"

/* A snapshot's row can come again for as long as its job is unfinished. */
#define SNAPSHOT_GOES_ON                                                                           \
	"EXISTS (SELECT FROM outbox_cdc.snapshot WHERE pipeline = l.pipeline AND " UNFINISHED_JOB ")"

/* Returns the contents of a bytea[]. This reads no catalog, as there may be no transaction. */
static Bytes
headers_to_array(const Record *record, Column column)
{
	Datum items[RECORD_MAX_HEADERS];
	bool nulls[RECORD_MAX_HEADERS];
	int count = record->header_count;
	int lower_bound = 1;

	for (int i = 0; i < count; i++)
	{
		Bytes item = column == HEADER_NAMES ? record->headers[i].name : record->headers[i].value;

		nulls[i] = item.data == NULL;
		items[i] =
			PointerGetDatum(nulls[i] ? NULL : cstring_to_text_with_len(item.data, item.length));
	}
	return bytea_contents((const bytea *) construct_md_array(items, nulls, 1, &count, &lower_bound,
															 BYTEAOID, -1, false, TYPALIGN_INT));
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
		*(column == HEADER_NAMES ? &header->name : &header->value) =
			bytea_contents(item.isnull ? NULL : (const bytea *) DatumGetPointer(item.value));
	record->header_count = (int) (header - record->headers);
}

/*
 * The file holds the parameters of the INSERT, each after its length, which is -1 for a null. It is
 * a file because a dead letter may be larger than the shared memory that a container allows.
 */
void
dead_letter_write_file(const Pipeline *pipeline, const Record *record, const char *error)
{
	Oid table = record_table(record);
	const Bytes values[COLUMN_COUNT] = {
		[PIPELINE] = bytes_of(pipeline->id),
		[EVENT_ID] = bytes_of(event_id_of(pipeline->epoch, record->event)),
		[EPOCH_NUMBER] = bytes_of(int_to_text((int32) pipeline->epoch)),
		[COMMIT_LSN] = bytes_of(psprintf("%X/%X", LSN_FORMAT_ARGS(record->event.commit_lsn))),
		[ERROR_TEXT] = bytes_of(error),
		[TABLE] = OidIsValid(table) ? bytes_of(int_to_text(table)) : BYTES_NULL,
		[SIZE] = bytes_of(int_to_text((int64) record_size(record))),
		[TOPIC] = record->op == OP_UNENCODED ? BYTES_NULL : bytes_of(record->topic->name),
		[PARTITIONS] = bytes_of(int_to_text(record->topic->partitions)),
		[REPLICAS] = bytes_of(int_to_text(record->topic->replicas)),
		[PARTITION_NUMBER] = bytes_of(int_to_text(record->partition)),
		[TIMESTAMP_MS] = bytes_of(int_to_text(record->timestamp)),
		[KEY] = record->key,
		[VALUE] = record->value,
		[KEY_SCHEMA] = record->key_schema ? record->key_schema->definition : BYTES_NULL,
		[VALUE_SCHEMA] = record->value_schema ? record->value_schema->definition : BYTES_NULL,
		[HEADER_NAMES] = headers_to_array(record, HEADER_NAMES),
		[HEADER_VALUES] = headers_to_array(record, HEADER_VALUES),
	};
	StringInfoData file;

	initStringInfo(&file);
	for (int i = 0; i < COLUMN_COUNT; i++)
	{
		pq_sendint32(&file, values[i].data ? values[i].length : -1);
		if (values[i].data != NULL)
			pq_sendbytes(&file, values[i].data, values[i].length);
	}
	scratch_write(scratch_path(pipeline->id, SCRATCH_DEAD_LETTER), file.data, file.len);
	pfree(file.data);
}

void
dead_letter_insert_file(const Pipeline *pipeline)
{
	NullableDatum values[COLUMN_COUNT] = {0};
	Oid types[COLUMN_COUNT];
	StringInfoData file;

	if (!scratch_read(scratch_path(pipeline->id, SCRATCH_DEAD_LETTER), &file))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FILE),
			errmsg("the worker of pipeline \"%s\" has withdrawn a dead letter", pipeline->name));
	for (int i = 0; i < COLUMN_COUNT; i++)
	{
		int length = (int) pq_getmsgint(&file, 4);

		types[i] = i < KEY ? TEXTOID : i < HEADER_NAMES ? BYTEAOID : BYTEAARRAYOID;
		values[i].isnull = length < 0;
		if (length >= 0)
			values[i].value =
				PointerGetDatum(cstring_to_text_with_len(pq_getmsgbytes(&file, length), length));
	}
	catalog_run_typed(
		"INSERT INTO outbox_cdc.dead_letter (" COLUMNS ")"
		" VALUES ($1::uuid, $2, $3::int, $4::pg_lsn, $5, $6::oid, $7::bigint, $8,"
		"         $9::int, $10::int, $11::int, $12::bigint, $13, $14, $15, $16, $17, $18)"
		" ON CONFLICT DO NOTHING",
		COLUMN_COUNT, types, values);
}

static RecordSchema *
schema_in(const bytea *definition, RecordSchema *schema)
{
	schema->definition = bytea_contents(definition);
	return definition ? schema : NULL;
}

static DeadLetter *
letter_from_row(const CatalogRow *row)
{
	DeadLetter *letter = palloc0(sizeof(DeadLetter));
	Record *record = &letter->record;

	letter->id = row_get_int(row, "id");
	letter->event_id = row_get_text(row, "event_id");
	letter->epoch = row_get_int(row, "epoch");
	letter->predates_filter = row_get_bool(row, "predates_filter");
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
	record->key = bytea_contents(row_get_bytea(row, "key"));
	record->value = bytea_contents(row_get_bytea(row, "value"));
	record->key_schema = schema_in(row_get_bytea(row, "key_schema"), &letter->key_schema);
	record->value_schema = schema_in(row_get_bytea(row, "value_schema"), &letter->value_schema);
	headers_from_array(row_get_datum(row, "header_names"), HEADER_NAMES, record);
	headers_from_array(row_get_datum(row, "header_values"), HEADER_VALUES, record);
	return letter;
}

DeadLetter *
dead_letter_next_queued(const Pipeline *pipeline, DeadLetterCursor *cursor)
{
	List *rows = catalog_run("SELECT " COLUMNS ", id, predates_filter FROM outbox_cdc.dead_letter"
							 " WHERE pipeline = $1::uuid AND state = 'queued'"
							 "   AND (" LETTER_PLACE ", id) > ($2, $3::bigint)"
							 " ORDER BY " LETTER_PLACE ", id LIMIT 1",
							 pipeline->id, cursor->place, int_to_text(cursor->id));
	DeadLetter *letter;

	if (rows == NIL)
		return NULL;
	letter = letter_from_row(linitial(rows));
	*cursor = (DeadLetterCursor){.id = letter->id};
	if (letter->record.event.commit_lsn != InvalidXLogRecPtr)
		strlcpy(cursor->place, letter->event_id, sizeof(cursor->place));
	return letter;
}

List *
dead_letter_ids_ahead(const Pipeline *pipeline)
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

void
dead_letter_note_filter(const Pipeline *pipeline, Oid table)
{
	catalog_run("UPDATE outbox_cdc.dead_letter SET predates_filter = true"
				" WHERE pipeline = $1::uuid AND state <> 'closed' AND NOT predates_filter"
				"   AND tbl::oid = ANY (" SQL_TABLE_WITH_ANCESTORS("$2") ")",
				pipeline->id, int_to_text(table));
}

int64
dead_letter_count(const Pipeline *pipeline)
{
	List *rows = catalog_run("SELECT count(*) FROM outbox_cdc.dead_letter"
							 " WHERE pipeline = $1::uuid AND state IN ('held', 'queued')",
							 pipeline->id);

	return row_get_int(linitial(rows), "count");
}

List *
dead_letter_list(const Pipeline *pipeline)
{
	return catalog_run(
		"SELECT event_id, at, state, tbl, topic, size, error"
		"  FROM outbox_cdc.dead_letter WHERE pipeline = $1::uuid AND state <> 'closed'"
		" ORDER BY " LETTER_PLACE ", id",
		pipeline->id);
}

List *
dead_letter_contents(const Pipeline *pipeline, const char *event_id)
{
	return catalog_run("SELECT key, value, header_names, header_values, tbl, at"
					   "  FROM outbox_cdc.dead_letter"
					   " WHERE pipeline = $1::uuid AND event_id = $2 AND state <> 'closed'",
					   pipeline->id, event_id);
}

int64
dead_letter_queue(const Pipeline *pipeline, const char *event_id)
{
	List *rows = catalog_run("WITH queued AS ("
							 "  UPDATE outbox_cdc.dead_letter SET state = 'queued'"
							 "   WHERE pipeline = $1::uuid AND state <> 'closed'"
							 "     AND (event_id = $2 OR $2 IS NULL) RETURNING 1)"
							 " SELECT count(*) FROM queued",
							 pipeline->id, event_id);

	return row_get_int(linitial(rows), "count");
}

void
dead_letter_hold_again(const Pipeline *pipeline, const char *event_id, const char *error)
{
	catalog_run("UPDATE outbox_cdc.dead_letter SET state = 'held', error = $3"
				" WHERE pipeline = $1::uuid AND state = 'queued' AND event_id = $2",
				pipeline->id, event_id, error);
}

void
dead_letter_close_sent(const Pipeline *pipeline, const char *event_ids)
{
	catalog_run(CLOSE_LETTERS
				" WHERE pipeline = $1::uuid AND state = 'queued' AND event_id = ANY ($2::text[])",
				pipeline->id, event_ids);
}

const char *
dead_letter_close(const Pipeline *pipeline, const char *event_id, Oid *table)
{
	List *rows = catalog_run(CLOSE_LETTERS " WHERE pipeline = $1::uuid AND event_id = $2"
										   "   AND state <> 'closed' RETURNING error, tbl",
							 pipeline->id, event_id);

	*table = rows ? row_get_oid(linitial(rows), "tbl") : InvalidOid;
	return rows ? row_get_text(linitial(rows), "error") : NULL;
}

void
dead_letter_forget_closed(void)
{
	catalog_run("DELETE FROM outbox_cdc.dead_letter l"
				" USING outbox_cdc.pipeline p JOIN outbox_cdc.progress r ON r.pipeline = p.id"
				"  LEFT JOIN pg_replication_slots s USING (slot_name)"
				" WHERE l.pipeline = p.id AND l.state = 'closed'"
				"   AND CASE WHEN l.commit_lsn = '0/0' THEN NOT " SNAPSHOT_GOES_ON
				"            ELSE l.epoch <> r.epoch"
				"                 OR (l.commit_lsn < s.restart_lsn"
				"                     AND l.commit_lsn < " SQL_DELIVERED_LSN ") END");
}

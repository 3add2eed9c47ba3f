/*
 * tail.c
 *		Shows a table's last records in Kafka, read through a publisher of the caller's own.
 *
 * Only the end of each partition is read. Other tables' records, aborted ones and the markers of
 * transactions take up offsets too, so if that yields too few, a longer end is read.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/rls.h"

#include "common/clock.h"
#include "kafka_client/topic_reader.h"
#include "monitor/record_check.h"
#include "monitor/tail.h"

#define TIMEOUT_SECONDS 10
#define FIRST_OFFSETS_PER_RECORD 4
#define WIDENING 50
#define MOST_OFFSETS 100000
#define MOST_KEPT_MEGABYTES 64

typedef struct Tail
{
	const ViewedTable *table;
	const RecordCheck *check;
	int wanted;
	Instant deadline;
	MemoryContext scratch; /* for one record */
	List *kept;			   /* the latest StoredRecords, oldest first */
	int64 kept_bytes;
} Tail;

/* A record may be of any column and any row, whatever policies and grants the table had then. */
static void
require_right_to_all(const ViewedTable *table)
{
	if (pg_class_aclcheck(table->oid, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for the records of %s in Kafka", table->name),
				errdetail("They take SELECT on the whole table, and not only on columns."),
				errhint("cdc_preview() needs only the columns that it shows."));
	if (check_enable_rls(table->oid, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for the records of %s in Kafka", table->name),
				errdetail("Row security applies to you, and cannot be applied to records."),
				errhint("cdc_preview() shows what the rows that you can see become."));
}

static int64
size_of(const StoredRecord *record)
{
	return (int64) record->key.length + record->value.length + record->headers.length;
}

static Bytes
copy_to(char **next, Bytes bytes)
{
	if (bytes.data == NULL)
		return bytes;
	bytes.data = memcpy(*next, bytes.data, bytes.length);
	*next += bytes.length;
	return bytes;
}

/* A partition's records keep their order whatever their times, which only merge the partitions. */
static void
keep(Tail *tail, const StoredRecord *record)
{
	StoredRecord *copy = palloc(sizeof(StoredRecord) + size_of(record));
	char *next = (char *) (copy + 1);
	int place = list_length(tail->kept);

	*copy = *record;
	copy->key = copy_to(&next, record->key);
	copy->value = copy_to(&next, record->value);
	copy->headers = copy_to(&next, record->headers);
	for (; place > 0; place--)
	{
		const StoredRecord *other = list_nth(tail->kept, place - 1);

		if (other->partition == record->partition || other->timestamp <= record->timestamp)
			break;
	}
	tail->kept = list_insert_nth(tail->kept, place, copy);
	tail->kept_bytes += size_of(copy);
	if (list_length(tail->kept) > tail->wanted)
	{
		tail->kept_bytes -= size_of(linitial(tail->kept));
		pfree(linitial(tail->kept));
		tail->kept = list_delete_first(tail->kept);
	}
	if (tail->kept_bytes > (int64) MOST_KEPT_MEGABYTES * 1024 * 1024)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the last records of %s take more than %d MB", tail->table->name,
					   MOST_KEPT_MEGABYTES),
				errhint("Ask for fewer."));
}

static void
consider(Tail *tail, const StoredRecord *record)
{
	MemoryContext previous = MemoryContextSwitchTo(tail->scratch);
	bool is_of_table = record_is_of_table(tail->check, record->key, record->value);

	MemoryContextSwitchTo(previous);
	MemoryContextReset(tail->scratch);
	if (is_of_table)
		keep(tail, record);
}

/* Reads this many offsets at the end of each partition, and leaves the reader open. */
static void
read_ends(Tail *tail, int offsets)
{
	const Capture *capture = tail->table->capture;
	const char *topic = record_check_topic(tail->check)->name;
	StoredRecord record;
	TopicRead status;

	list_free_deep(tail->kept);
	tail->kept = NIL;
	tail->kept_bytes = 0;
	topic_reader_open(capture->name, capture->options, list_make1(unconstify(char *, topic)),
					  offsets);
	while ((status = topic_reader_next(&record, milliseconds_until(tail->deadline))) !=
		   TOPIC_READ_END)
	{
		CHECK_FOR_INTERRUPTS();
		if (status == TOPIC_READ_DENIED || status == TOPIC_READ_FAILED)
			ereport(ERROR,
					errcode(status == TOPIC_READ_DENIED ? ERRCODE_INSUFFICIENT_PRIVILEGE
														: ERRCODE_CONNECTION_FAILURE),
					errmsg("could not read the records of %s: %s", tail->table->name,
						   topic_reader_trouble()),
					errhint("cdc_check() says whether Kafka is fit for the pipeline."));
		if (milliseconds_until(tail->deadline) == 0)
			ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
					errmsg("could not read the records of %s within %d seconds", tail->table->name,
						   TIMEOUT_SECONDS),
					status == TOPIC_READ_WAITING ? errdetail_internal("%s", topic_reader_trouble())
												 : 0,
					errhint("cdc_check() says whether Kafka is fit for the pipeline."));
		if (status == TOPIC_READ_RECORD)
			consider(tail, &record);
	}
}

static void
find_records(Tail *tail)
{
	for (int offsets = FIRST_OFFSETS_PER_RECORD * tail->wanted;;
		 offsets = Min(offsets * WIDENING, MOST_OFFSETS))
	{
		read_ends(tail, offsets);
		if (list_length(tail->kept) == tail->wanted || !topic_reader_has_skipped_records(0))
			return;
		if (offsets == MOST_OFFSETS)
			break;
	}
	ereport(WARNING, errmsg("earlier records of %s were not looked for", tail->table->name),
			errdetail("Only the last %d offsets of each partition are read.", MOST_OFFSETS));
}

static void
show_records(const Tail *tail, RecordTextCallback *callback, void *argument)
{
	MemoryContext previous = MemoryContextSwitchTo(tail->scratch);
	Topic topic = *record_check_topic(tail->check);
	int left_out = 0;
	ListCell *cell;

	foreach (cell, tail->kept)
	{
		const StoredRecord *stored = lfirst(cell);
		Record record = {&topic, .key = stored->key, .value = stored->value};
		RecordText text;

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(tail->scratch);
		if (!record_may_be_shown(tail->check, stored->key, stored->value, stored->timestamp))
		{
			left_out++;
			continue;
		}
		text =
			record_print(record_check_printer(tail->check), &record, stored_record_headers(stored));
		callback(&text, argument);
	}
	MemoryContextSwitchTo(previous);
	if (left_out > 0)
		ereport(WARNING,
				errmsg("left out %d of the last %d records of %s", left_out,
					   list_length(tail->kept), tail->table->name),
				errdetail("They may show what is hidden now. They are older than a change of the "
						  "table's masks, columns or format, or are another producer's."));
}

void
tail_table(const Pipeline *pipeline, Oid table, int records, RecordTextCallback *callback,
		   void *argument)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cdc_tail", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	ViewedTable viewed = viewed_table_open(pipeline, table);
	int guc_level = encode_pin_settings_locally();
	Tail tail = {&viewed, .wanted = records};

	require_right_to_all(&viewed);
	tail.check = record_check_create(&viewed);
	tail.scratch = AllocSetContextCreate(context, "cdc_tail record", ALLOCSET_DEFAULT_SIZES);
	tail.deadline = milliseconds_from_now((int64) TIMEOUT_SECONDS * 1000);
	PG_TRY();
	{
		find_records(&tail);
		show_records(&tail, callback, argument);
	}
	PG_FINALLY();
	{
		topic_reader_close();
	}
	PG_END_TRY();

	AtEOXact_GUC(true, guc_level);
	relation_close(viewed.relation, NoLock);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
}

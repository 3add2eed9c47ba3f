/*
 * tail.c
 *		Shows a table's last records in Kafka, read through a publisher of the caller's own.
 *
 * Only the end of each partition is read. Other tables' records, aborted ones and the markers of
 * transactions take up offsets too, so if that yields too few, a longer end is read.
 *
 * A record is shown if it is the table's, and lies beyond the horizon of catalog/horizon.h. An
 * ordinary table's records say whose they are. Those of an outbox are known by shmem/sent_events.h.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/rls.h"

#include "catalog/horizon.h"
#include "common/clock.h"
#include "kafka_client/topic_reader.h"
#include "monitor/record_owner.h"
#include "monitor/tail.h"
#include "shmem/dry_run.h"
#include "shmem/sent_events.h"
#include "shmem/shared.h"

#define TIMEOUT_SECONDS 10
#define FIRST_OFFSETS_PER_RECORD 4
#define WIDENING 50
#define MOST_OFFSETS 100000
#define MOST_KEPT_MEGABYTES 64

/* A record of the table. Its bytes follow it in memory. */
typedef struct Found
{
	StoredRecord record;
	int64 order; /* among the records of other partitions */
	bool may_be_shown;
} Found;

typedef struct Tail
{
	const ViewedTable *table;
	int wanted;
	List *topics;
	Horizon horizon;
	RecordPrinter *printer;
	const RecordOwner *owner; /* NULL for an outbox */
	bool has_event_ids;
	List *events; /* of an outbox: its SentEvents */
	Instant deadline;
	MemoryContext scratch; /* for one record */
	List *kept;			   /* the latest of Found, oldest first */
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
keep(Tail *tail, const Found *found)
{
	const StoredRecord *record = &found->record;
	Found *copy = palloc(sizeof(Found) + size_of(record));
	char *next = (char *) (copy + 1);
	int place = 0;
	ListCell *cell;

	*copy = *found;
	copy->record.key = copy_to(&next, record->key);
	copy->record.value = copy_to(&next, record->value);
	copy->record.headers = copy_to(&next, record->headers);
	foreach (cell, tail->kept)
	{
		const Found *other = lfirst(cell);

		if ((other->record.topic == record->topic &&
			 other->record.partition == record->partition) ||
			other->order <= found->order)
			place = foreach_current_index(cell) + 1;
	}
	tail->kept = list_insert_nth(tail->kept, place, copy);
	tail->kept_bytes += size_of(record);
	if (list_length(tail->kept) > tail->wanted)
	{
		tail->kept_bytes -= size_of(&((Found *) linitial(tail->kept))->record);
		pfree(linitial(tail->kept));
		tail->kept = list_delete_first(tail->kept);
	}
	if (tail->kept_bytes > (int64) MOST_KEPT_MEGABYTES * 1024 * 1024)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the last records of %s take more than %d MB", tail->table->name,
					   MOST_KEPT_MEGABYTES),
				errhint("Ask for fewer."));
}

/* The position is that of the change's commit, if it is known. The row of a snapshot has none. */
static bool
is_beyond(const Horizon *horizon, int64 sent_at, const XLogRecPtr *position)
{
	return sent_at >= horizon->at &&
		   (sent_at >= horizon->passed_at ||
			(position != NULL && (XLogRecPtrIsInvalid(*position) || *position > horizon->lsn)));
}

/* This and the next return whether the record is the table's, and if so complete the Found. */
static bool
recognize_change(const Tail *tail, Found *found)
{
	const StoredRecord *record = &found->record;
	XLogRecPtr position = InvalidXLogRecPtr;
	ListCell *cell;

	if (!record_is_of_table(tail->owner, record->key, record->value))
		return false;
	foreach (cell, stored_record_headers(record))
	{
		const RecordHeader *header = lfirst(cell);

		if (bytes_equal(header->name, BYTES_LITERAL(EVENT_ID_HEADER)) &&
			header->value.length == EVENT_ID_LENGTH)
			position = strtou64(
				pnstrdup(header->value.data + EVENT_ID_EPOCH_DIGITS + 1, EVENT_ID_LSN_DIGITS), NULL,
				16);
	}
	found->order = record->timestamp;
	found->may_be_shown =
		is_beyond(&tail->horizon, record->timestamp, tail->has_event_ids ? &position : NULL);
	return true;
}

static bool
recognize_event(const Tail *tail, Found *found)
{
	const StoredRecord *record = &found->record;
	List *list = stored_record_headers(record);
	RecordHeader *headers = palloc(list_length(list) * sizeof(RecordHeader));
	uint64 digest;
	ListCell *cell;

	foreach (cell, list)
		headers[foreach_current_index(cell)] = *(RecordHeader *) lfirst(cell);
	digest = sent_event_digest(list_nth(tail->topics, record->topic), record->key, record->value,
							   headers, list_length(list));

	/* If the very same record was sent again under today's options, it shows nothing hidden. */
	for (int i = list_length(tail->events) - 1; i >= 0; i--)
	{
		const SentEvent *event = list_nth(tail->events, i);

		if (event->digest != digest)
			continue;
		found->order = i;
		found->may_be_shown = is_beyond(&tail->horizon, (event->sent_at + UNIX_EPOCH_OFFSET) / 1000,
										&event->commit_lsn);
		return true;
	}
	return false;
}

static void
consider(Tail *tail, const StoredRecord *record)
{
	MemoryContext previous = MemoryContextSwitchTo(tail->scratch);
	Found found = {*record};
	bool is_of_table = tail->owner ? recognize_change(tail, &found) : recognize_event(tail, &found);

	MemoryContextSwitchTo(previous);
	MemoryContextReset(tail->scratch);
	if (is_of_table)
		keep(tail, &found);
}

/* Reads this many offsets at the end of each partition, and leaves the reader open. */
static void
read_ends(Tail *tail, int offsets)
{
	const Capture *capture = tail->table->capture;
	StoredRecord record;
	TopicRead status;

	list_free_deep(tail->kept);
	tail->kept = NIL;
	tail->kept_bytes = 0;
	topic_reader_open(capture->name, capture->options, tail->topics, offsets);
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

static bool
may_find_more(const Tail *tail)
{
	int most = tail->owner ? tail->wanted : Min(tail->wanted, list_length(tail->events));

	for (int i = 0; i < list_length(tail->topics); i++)
		if (topic_reader_has_skipped_records(i))
			return list_length(tail->kept) < most;
	return false;
}

static void
find_records(Tail *tail)
{
	for (int offsets = FIRST_OFFSETS_PER_RECORD * tail->wanted;;
		 offsets = Min(offsets * WIDENING, MOST_OFFSETS))
	{
		read_ends(tail, offsets);
		if (!may_find_more(tail))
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
	int left_out = 0;
	ListCell *cell;

	foreach (cell, tail->kept)
	{
		const Found *found = lfirst(cell);
		const StoredRecord *stored = &found->record;
		Topic topic = {list_nth(tail->topics, stored->topic)};
		Record record = {&topic, .key = stored->key, .value = stored->value};
		RecordText text;

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(tail->scratch);
		if (!found->may_be_shown)
		{
			left_out++;
			continue;
		}
		text = record_print(tail->printer, &record, stored_record_headers(stored));
		callback(&text, argument);
	}
	MemoryContextSwitchTo(previous);
	if (left_out > 0)
		ereport(
			WARNING,
			errmsg("left out %d of the last %d records of %s", left_out, list_length(tail->kept),
				   tail->table->name),
			errdetail("They may show what is hidden now, or be another table's. They are older "
					  "than the pipeline, the table, or a change of its masks, filters, columns "
					  "or format."));
}

/* Rights on a partition say nothing of its siblings, whose records are in the same topic. */
static const CachedRelation *
own_routing(const ViewedTable *table)
{
	const CachedRelation *routing = viewed_table_routing(table, table->oid);
	Oid named;

	if (routing == NULL)
		elog(ERROR, "table %s has no routing", table->name);
	named = routing->outbox
				? publication_topmost(capture_require_selection(table->capture), table->oid)
				: routing->published_as;
	if (named != table->oid)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s %s has no records of its own", table_descendant_kind(table->oid),
					   table->name),
				errhint("Name %s.", qualified_table_name(named)));
	if (table->relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE && routing->table != NULL &&
		!table->capture->options->publish_via_partition_root)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("partitioned table %s has no records of its own", table->name),
				errhint("Name one of its partitions."));
	return routing;
}

/* Returns false if there is no topic to read. */
static bool
prepare(Tail *tail, const Pipeline *pipeline)
{
	const ViewedTable *table = tail->table;
	const RoutedTable *routed = own_routing(table)->table;

	tail->horizon = horizon_of(pipeline, table->oid);
	tail->printer = record_printer_create(routed, table->capture->options);
	if (routed != NULL)
	{
		tail->topics = list_make1(pstrdup(routed->topic.name));
		tail->owner = record_owner_create(table, routed, tail->printer);
		tail->has_event_ids = routed->options->event_id_header;
		return true;
	}
	shared_require_preload();
	if ((tail->events = sent_events_of(pipeline->id, table->oid, &tail->topics)) == NIL)
		ereport(
			NOTICE,
			errmsg("pipeline \"%s\" has sent no event of %s lately", pipeline->name, table->name),
			errdetail("It remembers the last thousand events of its outboxes, until the server "
					  "restarts."));
	return tail->events != NIL;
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
	dry_run_prevent("read from Kafka");
	tail.scratch = AllocSetContextCreate(context, "cdc_tail record", ALLOCSET_DEFAULT_SIZES);
	tail.deadline = milliseconds_from_now((int64) TIMEOUT_SECONDS * 1000);
	PG_TRY();
	{
		if (prepare(&tail, pipeline))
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

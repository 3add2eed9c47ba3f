/*
 * outbox.c
 *		Puts an outbox event's record together.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "outbox/body.h"
#include "outbox/headers.h"
#include "outbox/outbox.h"
#include "outbox/topics.h"
#include "route/envelope.h"

struct Outbox
{
	OutboxSource source;
	RecordSource table;
	OutboxTopics *topics;
	const char *schema_prefix;
	RecordFormat *format;

	/* Bound at the first event, so that an error about a column has an event to name. */
	MemoryContext shape_context;
	OutboxShape *shape;
};

Outbox *
outbox_create(TupleDesc columns, const char *source, Oid table, const Options *options)
{
	Outbox *outbox = palloc0(sizeof(Outbox));

	outbox->source.columns = (ColumnSource){CreateTupleDescCopyConstr(columns), pstrdup(source),
											options, .table = table};
	outbox->table.table = table;
	outbox->topics = outbox_topics_create(outbox->source.columns.name, options);
	outbox->shape_context =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc outbox", ALLOCSET_SMALL_SIZES);
	if (OidIsValid(table))
		outbox->schema_prefix =
			adjusted_schema_name(default_topic_name(table, options), "", options);

	/* A payload has no schema that we know of, so Avro leaves it as it is. */
	if (options->format == FORMAT_CLOUDEVENTS)
		outbox->format = format_create_cloudevents(table, true, options);
	return outbox;
}

void
outbox_expect_json_members(Outbox *outbox)
{
	outbox->source.has_json_members = true;
}

const Options *
outbox_options(const Outbox *outbox)
{
	return outbox->source.columns.options;
}

RecordFormat *
outbox_format(const Outbox *outbox)
{
	return outbox->format;
}

void
outbox_check_columns(Outbox *outbox)
{
	TypeWatch **watch = &outbox->source.columns.watch;
	MemoryContext previous;

	if (likely(outbox->shape != NULL && type_watch_is_current(*watch)))
		return;
	outbox->shape = NULL;
	MemoryContextReset(outbox->shape_context);
	previous = MemoryContextSwitchTo(outbox->shape_context);
	*watch = type_watch_create();
	outbox->shape = outbox_shape_create(&outbox->source, outbox->schema_prefix);
	MemoryContextSwitchTo(previous);
}

static int32
find_partition(const Outbox *outbox, const Row *row)
{
	int64 partition;

	if (outbox_field_is_null(outbox->shape->partition, row))
		return PARTITION_BY_KEY;
	partition = outbox_field_integer(outbox->shape->partition, row);
	if (partition < 0 || partition > PG_INT32_MAX)
		ereport(
			ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE), errreason(REASON_EVENT_BLOCKED),
			errmsg("the partition of an event of %s is out of range", outbox->source.columns.name),
			errhint("Partitions count from 0. Null leaves the choice to the key."));
	return (int32) partition;
}

/* A timestamp without a zone is read as UTC. Kafka has none before 1970, and none is infinite. */
static int64
find_timestamp(const Outbox *outbox, const Row *row)
{
	const OutboxField *field = outbox->shape->timestamp;
	Timestamp time;

	if (outbox_field_is_null(field, row))
		return TIMESTAMP_OF_SENDING;
	time = DatumGetTimestamp(row->values[field->position]);
	if (TIMESTAMP_NOT_FINITE(time) || time < -UNIX_EPOCH_OFFSET)
		return TIMESTAMP_OF_SENDING;
	return (int64) (((uint64) time + UNIX_EPOCH_OFFSET) / 1000);
}

const char *
outbox_build(Outbox *outbox, const Row *row, Record *record)
{
	Bytes route;

	outbox_check_columns(outbox);
	route = outbox_field_plain(outbox->shape->route, row);
	record_start(record, outbox_topics_route(outbox->topics, route));
	record->source = OidIsValid(outbox->table.table) ? &outbox->table : NULL;
	record->op = 'c';
	record->partition = find_partition(outbox, row);
	record->timestamp = find_timestamp(outbox, row);
	outbox_build_key(outbox->shape, row, record);
	outbox_build_value(outbox->shape, row, route, record);
	return outbox_add_headers(outbox->shape, outbox->source.columns.name, row, record);
}

/*
 * side_topic.c
 *		Names the topics that are a pipeline's rather than a table's, and frames their records.
 */
#include "postgres.h"

#include "encode/names.h"
#include "format/buffer.h"
#include "route/side_topic.h"
#include "route/topic_name.h"

/* Debezium leaves topic.delimiter out of this one. */
char *
message_topic_name(const Options *options)
{
	if (options->message_topic != NULL)
		return pstrdup(options->message_topic);
	return name_for_topic(psprintf("%s.message", options->topic_prefix));
}

char *
transaction_topic_name(const Options *options)
{
	if (options->whole_transaction_topic != NULL)
		return pstrdup(options->whole_transaction_topic);
	return name_for_topic(psprintf("%s%s%s", options->topic_prefix, options->topic_delimiter,
								   options->transaction_topic));
}

char *
heartbeat_topic_name(const Options *options)
{
	if (options->heartbeat_topic != NULL)
		return pstrdup(options->heartbeat_topic);
	return name_for_topic(psprintf("%s%s%s", options->heartbeat_prefix, options->topic_delimiter,
								   options->topic_prefix));
}

SideTopic *
side_topic_create(const char *name, const LogicalSchema *key, const LogicalSchema *value,
				  const Options *options)
{
	SideTopic *side = palloc0(sizeof(SideTopic));
	bool is_mixed = topic_is_for_all_tables(name, options);

	side->topic = (Topic){name, options->topic_partitions, options->topic_replicas};
	side->options = options = format_json_options(options);
	side->key_field = ((const SchemaField *) linitial(key->fields))->name;
	if (options->key_schemas)
		side->key_wrapper = wrapper_for(key);
	if (options->value_schemas)
		side->value_wrapper = wrapper_for(value);
	initStringInfo(&side->key);
	initStringInfo(&side->value);
	if (options->format == FORMAT_AVRO)
	{
		side->format = format_create_avro(&side->topic, is_mixed, key, value, options);
		format_buffers_init(&side->converted);
	}
	return side;
}

static void
begin(StringInfo out, Bytes wrapper)
{
	buffer_trim(out);
	resetStringInfo(out);
	wrapper_open(wrapper, out);
}

static Bytes
end(const SideTopic *side, StringInfo out, Bytes wrapper)
{
	if (escapes_astral(side->options))
		json_escape_astral(out, wrapper.length);
	wrapper_close(wrapper, out);
	return (Bytes){out->data, out->len};
}

StringInfo
side_topic_begin_record(SideTopic *side, const char *key)
{
	begin(&side->key, side->key_wrapper);
	appendStringInfo(&side->key, "{\"%s\":", side->key_field);
	json_write_utf8(&side->key, key, (int) strlen(key));
	json_write_char(&side->key, '}');
	begin(&side->value, side->value_wrapper);
	return &side->value;
}

void
side_topic_end_record(SideTopic *side, Record *record)
{
	record_start(record, &side->topic);
	record->key = end(side, &side->key, side->key_wrapper);
	record->value = end(side, &side->value, side->value_wrapper);
	if (side->format != NULL)
		format_convert(side->format, NULL, &side->converted, record);
}

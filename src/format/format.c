/*
 * format.c
 *		Chooses a record's converter, and frames Avro in Confluent's wire format.
 */
#include "postgres.h"

#include "format/avro.h"
#include "format/buffer.h"
#include "format/cloudevents.h"
#include "format/format.h"

/* Of the key or of the value. */
typedef struct AvroPart
{
	AvroPlan *plan;
	RecordSchema schema;
} AvroPart;

struct RecordFormat
{
	CloudEvents *cloudevents; /* NULL for Avro */
	AvroPart key;
	AvroPart value;
};

const Options *
format_json_options(const Options *options)
{
	Options *adjusted;

	if (options->format != FORMAT_AVRO)
		return options;
	adjusted = palloc(sizeof(Options));
	*adjusted = *options;
	adjusted->key_schemas = adjusted->value_schemas = false;
	adjusted->values.decimal_format = DECIMAL_FORMAT_BASE64;
	return adjusted;
}

static const char *
subject_of(const Topic *topic, const LogicalSchema *schema, const char *part,
		   SubjectStrategy strategy)
{
	if (strategy == SUBJECT_TOPIC)
		return psprintf("%s-%s", topic->name, part);
	if (strategy == SUBJECT_RECORD)
		return avro_record_name(schema);
	return psprintf("%s-%s", topic->name, avro_record_name(schema));
}

/* Writing a schema leaves garbage, which must not stay for as long as the table does. */
static AvroPart
prepare_part(const Topic *topic, const LogicalSchema *schema, const char *part,
			 SubjectStrategy strategy)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc Avro", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller_context = MemoryContextSwitchTo(scratch);
	const char *subject = subject_of(topic, schema, part, strategy);
	StringInfoData text;
	Bytes definition;

	initStringInfo(&text);
	appendBinaryStringInfo(&text, subject, (int) strlen(subject) + 1);
	avro_write_schema(schema, &text);
	MemoryContextSwitchTo(caller_context);
	definition = (Bytes){memcpy(palloc(text.len), text.data, text.len), text.len};
	MemoryContextDelete(scratch);
	return (AvroPart){avro_plan_create(schema), {definition}};
}

RecordFormat *
format_create_avro(const Topic *topic, bool is_mixed, const LogicalSchema *key,
				   const LogicalSchema *value, const Options *options)
{
	RecordFormat *format = palloc0(sizeof(RecordFormat));
	SubjectStrategy strategy = options->registry.subject_strategy;

	/* Under one subject, a registry would take each table for a bad new version of another. */
	if (strategy == SUBJECT_AUTO)
		strategy = is_mixed ? SUBJECT_TOPIC_RECORD : SUBJECT_TOPIC;
	if (key != NULL)
		format->key = prepare_part(topic, key, "key", strategy);
	format->value = prepare_part(topic, value, "value", strategy);
	return format;
}

RecordFormat *
format_create_cloudevents(Oid table, bool is_outbox, const Options *options)
{
	RecordFormat *format = palloc0(sizeof(RecordFormat));

	format->cloudevents = cloudevents_create(table, is_outbox, options);
	return format;
}

void
format_buffers_init(FormatBuffers *buffers)
{
	initStringInfo(&buffers->key);
	initStringInfo(&buffers->value);
}

static StringInfo
reuse(StringInfo buffer)
{
	buffer_trim(buffer);
	resetStringInfo(buffer);
	return buffer;
}

static Bytes
write_avro(const AvroPart *part, Bytes json, StringInfo out)
{
	static const char without_id[WIRE_PREFIX_SIZE] = {0};

	json_write_raw(out, without_id, sizeof(without_id));
	avro_write_value(part->plan, json.data, json.length, out);
	return (Bytes){out->data, out->len};
}

void
format_convert(RecordFormat *format, const EventStamp *stamp, FormatBuffers *buffers,
			   Record *record)
{
	if (format->cloudevents != NULL)
	{
		cloudevents_convert(format->cloudevents, stamp, reuse(&buffers->value), record);
		return;
	}
	if (record->key.data != NULL)
	{
		record->key = write_avro(&format->key, record->key, reuse(&buffers->key));
		record->key_form = FORM_BINARY;
		record->key_schema = &format->key.schema;
	}
	if (record->value.data != NULL)
	{
		record->value = write_avro(&format->value, record->value, reuse(&buffers->value));
		record->value_form = FORM_BINARY;
		record->value_schema = &format->value.schema;
	}
}

/*
 * cloudevents.c
 *		Gives a record the attributes of a CloudEvent: around its value, or in its headers.
 *
 * Consumers drop an event whose source and id they have seen. So two events never share them, and
 * an event that is sent again has the same.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "encode/json.h"
#include "format/cloudevents.h"

#define HEADER_PREFIX "ce_"
#define CONTENT_TYPE_HEADER "content-type"
#define CHANGE_TYPE "io.debezium.connector.postgresql.DataChangeEvent"
#define MOST_ATTRIBUTES 12

/* RFC 3339 has no year after 9999. */
#define LAST_MILLISECOND INT64CONST(253402300799999)

struct CloudEvents
{
	const Options *options;
	bool is_outbox;
	Bytes source;
	Bytes schema; /* these two are null for an outbox of messages */
	Bytes table;
};

/* Each is named as its header is. */
typedef struct Attributes
{
	int count;
	RecordHeader items[MOST_ATTRIBUTES];
} Attributes;

#define add_attribute(attributes, name, value)                                                     \
	((attributes)->items[(attributes)->count++] =                                                  \
		 (RecordHeader){BYTES_LITERAL(HEADER_PREFIX name), (value)})

static void
append_path_segment(StringInfo uri, const char *text)
{
	appendStringInfoChar(uri, '/');
	for (; *text != '\0'; text++)
	{
		if (!IS_HIGHBIT_SET(*text) && (isalnum((unsigned char) *text) || strchr("-._~", *text)))
			appendStringInfoChar(uri, *text);
		else
			appendStringInfo(uri, "%%%02X", (unsigned char) *text);
	}
}

CloudEvents *
cloudevents_create(Oid table, bool is_outbox, const Options *options)
{
	CloudEvents *events = palloc0(sizeof(CloudEvents));
	StringInfoData source;

	events->options = options;
	events->is_outbox = is_outbox;
	initStringInfo(&source);
	appendStringInfoString(&source, "/debezium/postgresql");
	append_path_segment(&source, options->topic_prefix);
	if (OidIsValid(table))
	{
		events->schema = bytes_of(encode_to_utf8(get_namespace_name(get_rel_namespace(table))));
		events->table = bytes_of(encode_to_utf8(get_rel_name(table)));
	}

	/* An outbox's ids are unique only within it. */
	if (OidIsValid(table) && is_outbox)
	{
		append_path_segment(&source, events->schema.data);
		append_path_segment(&source, events->table.data);
	}
	events->source = bytes_from_buffer(&source);
	return events;
}

static bool
is_utf8(Bytes bytes)
{
	return pg_encoding_verifymbstr(PG_UTF8, bytes.data, bytes.length) == bytes.length;
}

/* An attribute is text that is not empty and has no control characters. */
static bool
suits_attribute(Bytes value)
{
	for (int i = 0; i < value.length; i++)
		if ((unsigned char) value.data[i] < ' ' || value.data[i] == '\x7F')
			return false;
	return value.length > 0 && is_utf8(value);
}

static Bytes
header_or(const Record *record, const char *name, Bytes fallback)
{
	for (int i = 0; i < record->header_count; i++)
		if (bytes_equal(record->headers[i].name, bytes_of(name)))
			return suits_attribute(record->headers[i].value) ? record->headers[i].value : fallback;
	return fallback;
}

/* A row that a snapshot reads has no place in the stream, but its version has one in a file. */
static Bytes
own_id(const EventStamp *stamp)
{
	const RowVersion *row;

	if (stamp->snapshot == NULL)
		return bytes_of(stamp->event_id);
	row = &stamp->snapshot->row;
	return bytes_of(psprintf("%08X-R%llX-%X-%X-%X-%X-%X", stamp->epoch,
							 (unsigned long long) row->job, row->part, row->file,
							 ItemPointerGetBlockNumberNoCheck(&row->place),
							 ItemPointerGetOffsetNumberNoCheck(&row->place), row->xmin));
}

static Bytes
time_of(const EventStamp *stamp, const Record *record)
{
	TimestampTz time = stamp->snapshot ? stamp->snapshot->time : stamp->commit_time;
	struct pg_tm parts;
	fsec_t microseconds;

	if (record->timestamp != TIMESTAMP_OF_SENDING && record->timestamp <= LAST_MILLISECOND)
		time = record->timestamp * 1000 - UNIX_EPOCH_OFFSET;
	if (timestamp2tm(time, NULL, &parts, &microseconds, NULL, NULL) != 0)
		elog(ERROR, "the time of an event is out of range");
	return bytes_of(psprintf("%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", parts.tm_year, parts.tm_mon,
							 parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec,
							 microseconds / 1000));
}

static void
list_attributes(const CloudEvents *events, const EventStamp *stamp, const Record *record,
				Attributes *attributes)
{
	Bytes id = own_id(stamp);
	Bytes type = BYTES_LITERAL(CHANGE_TYPE);

	attributes->count = 0;
	add_attribute(attributes, "specversion", BYTES_LITERAL("1.0"));
	add_attribute(attributes, "id", events->is_outbox ? header_or(record, "id", id) : id);
	add_attribute(attributes, "source", events->source);
	add_attribute(attributes, "type", events->is_outbox ? header_or(record, "type", type) : type);
	add_attribute(attributes, "time", time_of(stamp, record));
	if (events->is_outbox)
		return;

	add_attribute(attributes, "iodebeziumop", ((Bytes){&record->op, 1}));
	add_attribute(attributes, "iodebeziumconnector", BYTES_LITERAL("postgresql"));
	add_attribute(attributes, "iodebeziumname", bytes_of(events->options->topic_prefix));
	if (suits_attribute(bytes_of(stamp->database)))
		add_attribute(attributes, "iodebeziumdb", bytes_of(stamp->database));
	if (suits_attribute(events->schema))
		add_attribute(attributes, "iodebeziumschema", events->schema);
	if (suits_attribute(events->table))
		add_attribute(attributes, "iodebeziumtable", events->table);
}

static void
remove_header(Record *record, int index)
{
	record->header_count--;
	memmove(&record->headers[index], &record->headers[index + 1],
			(record->header_count - index) * sizeof(RecordHeader));
}

/* An outbox event may have a header of this name already, and SDKs ignore case. */
static void
set_header(Record *record, RecordHeader header)
{
	for (int i = record->header_count - 1; i >= 0; i--)
		if (record->headers[i].name.length == header.name.length &&
			pg_strncasecmp(record->headers[i].name.data, header.name.data, header.name.length) == 0)
			remove_header(record, i);
	if (record->header_count >= RECORD_MAX_HEADERS - 1)
		elog(ERROR, "a record has too many headers");
	record->headers[record->header_count++] = header;
}

static void
set_content_type(Record *record, Bytes type)
{
	set_header(record, (RecordHeader){BYTES_LITERAL(CONTENT_TYPE_HEADER), type});
}

/* In a structured event such a header is an attribute too, and would make it pass for binary. */
static void
write_own_attributes(Record *record, const Attributes *taken, StringInfo out)
{
	int prefix = strlen(HEADER_PREFIX);

	for (int i = record->header_count - 1; i >= 0; i--)
	{
		RecordHeader header = record->headers[i];
		const char *name;
		bool usable;

		if (header.name.length < prefix ||
			pg_strncasecmp(header.name.data, HEADER_PREFIX, prefix) != 0)
			continue;
		remove_header(record, i);
		name = pnstrdup(header.name.data + prefix, header.name.length - prefix);
		usable =
			name[0] != '\0' && name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789")] == '\0' &&
			strcmp(name, "data") != 0 && strcmp(name, "datacontenttype") != 0 &&
			strncmp(header.name.data, HEADER_PREFIX, prefix) == 0 && suits_attribute(header.value);
		for (int j = 0; j < taken->count; j++)
			usable &= !bytes_equal(taken->items[j].name, header.name);
		if (!usable)
			continue;
		appendStringInfo(out, ",\"%s\":", name);
		json_write_utf8(out, header.value.data, header.value.length);
	}
}

static void
write_data(const Record *record, BytesForm form, StringInfo out)
{
	appendStringInfoString(out, form == FORM_BINARY ? ",\"data_base64\":" : ",\"data\":");
	if (form == FORM_BINARY)
		json_write_base64(out, record->value.data, record->value.length);
	else if (form == FORM_TEXT)
		json_write_utf8(out, record->value.data, record->value.length);
	else
		json_write_raw(out, record->value.data, record->value.length);
}

static Bytes
usual_content_type(BytesForm form)
{
	if (form == FORM_JSON)
		return BYTES_LITERAL("application/json");
	return form == FORM_TEXT ? BYTES_LITERAL("text/plain; charset=utf-8")
							 : BYTES_LITERAL("application/octet-stream");
}

static void
write_structured(Record *record, const Attributes *attributes, BytesForm form, Bytes content_type,
				 StringInfo out)
{
	int prefix = strlen(HEADER_PREFIX);

	for (int i = 0; i < attributes->count; i++)
	{
		const RecordHeader *attribute = &attributes->items[i];

		json_write_char(out, i == 0 ? '{' : ',');
		json_write_utf8(out, attribute->name.data + prefix, attribute->name.length - prefix);
		json_write_char(out, ':');
		json_write_utf8(out, attribute->value.data, attribute->value.length);
	}
	write_own_attributes(record, attributes, out);
	if (record->value.data != NULL)
	{
		json_write_literal(out, ",\"datacontenttype\":");
		json_write_utf8(out, content_type.data, content_type.length);

		/* What "data" means depends on the type. Bytes mean the same under any. */
		write_data(record, bytes_equal(content_type, usual_content_type(form)) ? form : FORM_BINARY,
				   out);
	}
	json_write_char(out, '}');
	record->value = (Bytes){out->data, out->len};
	record->value_form = FORM_JSON;
	set_content_type(record, BYTES_LITERAL("application/cloudevents+json; charset=UTF-8"));
}

/* Compaction must go on seeing a null value. An outbox event may merely have no data. */
static bool
is_tombstone(const CloudEvents *events, const Record *record)
{
	return record->value.data == NULL &&
		   (!events->is_outbox || events->options->outbox.tombstone_on_empty);
}

void
cloudevents_convert(const CloudEvents *events, const EventStamp *stamp, StringInfo buffer,
					Record *record)
{
	BytesForm form = record->value_form;
	Attributes attributes;
	Bytes content_type;

	if (is_tombstone(events, record))
		return;

	/* A payload is passed on as it is stored, which in SQL_ASCII is any bytes. */
	if (events->is_outbox && record->value.data != NULL && !is_utf8(record->value))
		form = FORM_BINARY;
	content_type = header_or(record, CONTENT_TYPE_HEADER, usual_content_type(form));
	list_attributes(events, stamp, record, &attributes);
	if (events->options->cloudevents_mode == CLOUDEVENTS_STRUCTURED)
	{
		write_structured(record, &attributes, form, content_type, buffer);
		return;
	}
	for (int i = 0; i < attributes.count; i++)
		set_header(record, attributes.items[i]);
	if (record->value.data != NULL)
		set_content_type(record, content_type);
}

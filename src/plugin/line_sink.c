/*
 * line_sink.c
 *		Prints each record as {"topic":...,"key":...,"value":...,"headers":{...}}.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "encode/encode.h"
#include "plugin/line_sink.h"

typedef struct LineSink
{
	RecordSink sink;
	LogicalDecodingContext *decoding;
} LineSink;

static void
append_json(StringInfo line, const char *label, Bytes json)
{
	appendStringInfoString(line, label);
	if (json.data != NULL)
		appendBinaryStringInfo(line, json.data, json.length);
	else
		appendStringInfoString(line, "null");
}

/* Text output must be valid in the database's encoding, and ASCII is valid in all of them. */
static void
escape_non_ascii(StringInfo line, int start)
{
	const char *utf8 = pnstrdup(line->data + start, line->len - start);

	line->len = start;
	for (const char *c = utf8; *c != '\0'; c += pg_encoding_mblen(PG_UTF8, c))
	{
		pg_wchar code = utf8_to_unicode((const unsigned char *) c);

		if (code < 0x80)
			appendStringInfoChar(line, *c);
		else if (code < 0x10000)
			appendStringInfo(line, "\\u%04x", code);
		else
			appendStringInfo(line, "\\u%04x\\u%04x", 0xD800 + ((code - 0x10000) >> 10),
							 0xDC00 + (code & 0x3FF));
	}
}

static void
put(RecordSink *sink, const Record *record)
{
	LogicalDecodingContext *decoding = ((LineSink *) sink)->decoding;
	StringInfo line = decoding->out;
	int start;

	OutputPluginPrepareWrite(decoding, true);
	start = line->len;
	appendStringInfoString(line, "{\"topic\":");
	json_write_utf8(line, record->topic->name, (int) strlen(record->topic->name));
	append_json(line, ",\"key\":", record->key);
	append_json(line, ",\"value\":", record->value);
	appendStringInfoString(line, ",\"headers\":{");
	for (int i = 0; i < record->header_count; i++)
	{
		const RecordHeader *header = &record->headers[i];

		if (i > 0)
			appendStringInfoChar(line, ',');
		json_write_utf8(line, header->name.data, header->name.length);
		appendStringInfoChar(line, ':');
		json_write_utf8(line, header->value.data, header->value.length);
	}
	appendStringInfoString(line, "}}");
	if (GetDatabaseEncoding() != PG_UTF8)
		escape_non_ascii(line, start);
	OutputPluginWrite(decoding, true);
}

/* Lets a walsender answer keep-alives during a long transaction that prints nothing. */
static void
pulse(RecordSink *sink)
{
	OutputPluginUpdateProgress(((LineSink *) sink)->decoding, false);
}

static void
warn(RecordSink *sink, Reason reason, const char *message, const char *hint)
{
	ereport(WARNING, errmsg_internal("%s", message), errhint("%s", hint), errhidecontext(true));
}

RecordSink *
line_sink_create(LogicalDecodingContext *decoding)
{
	LineSink *line_sink = palloc(sizeof(LineSink));

	line_sink->sink = (RecordSink){.put = put, .pulse = pulse, .warn = warn};
	line_sink->decoding = decoding;
	return &line_sink->sink;
}

/*
 * standalone.c
 *		The plugin on its own, behind SQL's slot functions and pg_recvlogical.
 *
 * It takes its options from the caller, and prints each record as a line such as
 * {"topic":...,"key":...,"value":...,"headers":{...}}.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "mb/pg_wchar.h"

#include "encode/json_writer.h"
#include "options/mask_rule.h"
#include "plugin/standalone.h"
#include "plugin/unmatched_names.h"
#include "route/hiding.h"

#define PIPELINE_OPTION "pipeline"

typedef struct LineSink
{
	RecordSink sink;
	LogicalDecodingContext *decoding;
} LineSink;

const Capture *
standalone_read_capture(const LogicalDecodingContext *decoding)
{
	List *settings = NIL;
	const Setting *pipeline;
	Capture *capture;
	ListCell *cell;

	/* The library need not have been preloaded. */
	salt_log_install();
	foreach (cell, decoding->output_plugin_options)
	{
		DefElem *option = lfirst(cell);
		Setting *setting = palloc(sizeof(Setting));

		setting->name = option->defname;
		setting->value = option->arg ? defGetString(option) : "true";
		settings = lappend(settings, setting);
	}

	pipeline = settings_find(settings, PIPELINE_OPTION);
	if (pipeline != NULL && list_length(settings) > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" cannot be combined with other options", PIPELINE_OPTION),
				errhint("Give \"publication.name\" instead, or change the pipeline with "
						"cdc_alter()."));

	if (pipeline != NULL)
	{
		capture = capture_for_pipeline(pipeline_get(pipeline->value));
		capture_add_filter_columns(capture);
	}
	else
		capture = capture_for_settings(NameStr(decoding->slot->data.name), settings);

	if (pipeline == NULL && settings_find(settings, "publication.name") == NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("the outbox_cdc plugin was not told which tables to publish"),
			errhint("Give the option \"%s\" or the option \"publication.name\".", PIPELINE_OPTION));

	/* A misspelt name would otherwise consume the slot's changes and print nothing. */
	if (publication_lookup(capture->publication_name) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("publication \"%s\" does not exist", capture->publication_name),
				errhint("SELECT pubname FROM pg_publication lists those that do."));

	/*
	 * Older changes may have the columns that are hidden now under other names, so those are
	 * remembered by number.
	 */
	if (pipeline == NULL && capture->hidden != NULL)
	{
		unmatched_names_refuse(&capture->options->filters);
		(void) hiding_remember(capture, hiding_all_tables(capture), MATCH_FOUND);
	}
	return capture;
}

static void
append_bytes(StringInfo line, const char *label, Bytes bytes, BytesForm form)
{
	int start;

	appendStringInfoString(line, label);
	start = line->len;
	if (bytes.data == NULL)
		appendStringInfoString(line, "null");
	else if (form == FORM_BINARY)
		json_write_base64(line, bytes.data, bytes.length);
	else if (form == FORM_TEXT ||
			 pg_encoding_verifymbstr(PG_UTF8, bytes.data, bytes.length) != bytes.length)
		json_write_utf8(line, bytes.data, bytes.length);
	else
		appendBinaryStringInfo(line, bytes.data, bytes.length);

	/*
	 * A line break can only be white space in JSON that was stored as text, so a space may replace
	 * it.
	 */
	for (char *c = line->data + start; (c = strpbrk(c, "\r\n")) != NULL;)
		*c = ' ';
}

/*
 * Only a registry could give a schema an id, so the schema itself is printed with its first record.
 */
static void
append_schema(StringInfo line, const char *part, RecordSchema *schema)
{
	int subject_length;

	if (schema == NULL)
		return;
	subject_length = (int) strlen(schema->definition.data);
	appendStringInfo(line, ",\"%s_subject\":", part);
	json_write_utf8(line, schema->definition.data, subject_length);
	if (schema->sink_handle != 0)
		return;
	schema->sink_handle = 1;
	appendStringInfo(line, ",\"%s_schema\":", part);
	appendBinaryStringInfo(line, schema->definition.data + subject_length + 1,
						   schema->definition.length - subject_length - 1);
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
print_record(RecordSink *sink, const Record *record)
{
	LogicalDecodingContext *decoding = ((LineSink *) sink)->decoding;
	StringInfo line = decoding->out;
	int start;

	OutputPluginPrepareWrite(decoding, true);
	start = line->len;
	appendStringInfoString(line, "{\"topic\":");
	json_write_utf8(line, record->topic->name, (int) strlen(record->topic->name));
	if (record->partition != PARTITION_BY_KEY)
		appendStringInfo(line, ",\"partition\":%d", record->partition);
	if (record->timestamp != TIMESTAMP_OF_SENDING)
		appendStringInfo(line, ",\"timestamp\":" INT64_FORMAT, record->timestamp);
	append_bytes(line, ",\"key\":", record->key, record->key_form);
	append_bytes(line, ",\"value\":", record->value, record->value_form);
	append_schema(line, "key", record->key_schema);
	append_schema(line, "value", record->value_schema);
	appendStringInfoString(line, ",\"headers\":{");
	for (int i = 0; i < record->header_count; i++)
	{
		const RecordHeader *header = &record->headers[i];

		if (i > 0)
			appendStringInfoChar(line, ',');
		json_write_utf8(line, header->name.data, header->name.length);
		append_bytes(line, ":", header->value, FORM_TEXT);
	}
	appendStringInfoString(line, "}}");
	if (GetDatabaseEncoding() != PG_UTF8)
		escape_non_ascii(line, start);
	OutputPluginWrite(decoding, true);
}

/* Lets a walsender answer keep-alives during a long transaction that prints nothing. */
static void
report_progress(RecordSink *sink)
{
	OutputPluginUpdateProgress(((LineSink *) sink)->decoding, false);
}

/* Without a pipeline there is no status to say what drift needs. */
static void
warn(RecordSink *sink, const Problem *problem)
{
	const char *hint = problem->hint;

	if (hint[0] == '\0' && problem->mend != MEND_NONE)
		hint = psprintf("It takes a %s to mend that.",
						problem->mend == MEND_SNAPSHOT ? "snapshot" : "comparison");
	ereport(WARNING, errmsg_internal("%s", problem->message), errhint("%s", hint),
			errhidecontext(true));
}

RecordSink *
standalone_create_sink(LogicalDecodingContext *decoding)
{
	LineSink *line_sink = palloc(sizeof(LineSink));

	line_sink->sink =
		(RecordSink){.enqueue = print_record, .progress = report_progress, .warn = warn};
	line_sink->decoding = decoding;
	return &line_sink->sink;
}

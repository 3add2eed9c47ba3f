/*
 * envelope.c
 *		Writes Debezium's change event, with its fields in Debezium's order.
 *
 * Little in "source" differs between the rows of a transaction, so the text around the parts
 * that do is put together once, when the transaction begins.
 */
#include "postgres.h"

#include "access/transam.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "format/buffer.h"
#include "route/envelope.h"

struct Envelope
{
	const Options *options;
	StringInfoData up_to_commit_time;
	StringInfoData up_to_sequence;

	/* Of the current transaction, in the order in which they are written. */
	StringInfoData before_first_lsn;
	StringInfoData before_table;
	StringInfoData before_second_lsn;
	StringInfoData after_second_lsn;
	XLogRecPtr previous_commit_end;
	SnapshotMarker marker;

	StringInfoData scratch;
	StringInfoData clock_fields;
	int64 clock_milliseconds;
};

static inline void
append_text(StringInfo out, const StringInfoData *text)
{
	json_write_raw(out, text->data, text->len);
}

static void
append_name(const Envelope *envelope, StringInfo out, const char *name)
{
	int start = out->len;

	json_write_text(out, name, (int) strlen(name));
	if (escapes_astral(envelope->options))
		json_escape_astral(out, start);
}

static void
append_fine_times(StringInfo out, int64 microseconds)
{
	char digits[MAXINT8LEN + 1];
	int length = pg_lltoa(microseconds, digits);

	json_write_literal(out, ",\"ts_us\":");
	json_write_raw(out, digits, length);
	json_write_literal(out, ",\"ts_ns\":");
	json_write_raw(out, digits, length);
	if (microseconds != 0)
		json_write_literal(out, "000");
}

Envelope *
envelope_create(const Options *options, const char *database_name)
{
	Envelope *envelope = palloc0(sizeof(Envelope));
	StringInfo text = &envelope->up_to_commit_time;

	envelope->options = options;
	initStringInfo(text);
	json_write_literal(text, ",\"source\":{\"version\":\"" OUTBOX_CDC_VERSION
							 "\",\"connector\":\"postgresql\",\"name\":");
	append_name(envelope, text, options->topic_prefix);
	json_write_literal(text, ",\"ts_ms\":");

	text = &envelope->up_to_sequence;
	initStringInfo(text);
	json_write_literal(text, ",\"db\":");
	append_name(envelope, text, database_name);
	json_write_literal(text, ",\"sequence\":\"[");

	initStringInfo(&envelope->before_first_lsn);
	initStringInfo(&envelope->before_table);
	initStringInfo(&envelope->before_second_lsn);
	initStringInfo(&envelope->after_second_lsn);
	initStringInfo(&envelope->scratch);
	initStringInfo(&envelope->clock_fields);
	return envelope;
}

static void
append_origin(const Envelope *envelope, StringInfo out, const SourceTransaction *transaction)
{
	if (transaction->origin == NULL)
	{
		json_write_literal(out, ",\"origin\":null,\"origin_lsn\":null");
		return;
	}
	json_write_literal(out, ",\"origin\":");
	append_name(envelope, out, transaction->origin);
	json_write_literal(out, ",\"origin_lsn\":");
	json_write_integer(out, (int64) transaction->origin_lsn);
}

/* Debezium leaves a change's marker null, and it is the schema's default that says "false". */
static void
append_marker(const Envelope *envelope, StringInfo out, SnapshotMarker marker)
{
	static const char *const names[] = {
		[MARKER_FALSE] = "\"false\"",
		[MARKER_TRUE] = "\"true\"",
		[MARKER_FIRST] = "\"first\"",
		[MARKER_FIRST_IN_TABLE] = "\"first_in_data_collection\"",
		[MARKER_LAST_IN_TABLE] = "\"last_in_data_collection\"",
		[MARKER_LAST] = "\"last\"",
		[MARKER_INCREMENTAL] = "\"incremental\"",
	};
	const Options *options = envelope->options;

	if (marker == MARKER_FALSE && options->schema_defaults && !options->replace_null_with_default)
		json_write_literal(out, "null");
	else
		appendStringInfoString(out, names[marker]);
}

static void
begin(Envelope *envelope, const SourceTransaction *transaction, uint64 xid, SnapshotMarker marker)
{
	int64 commit_time = transaction->commit_time + UNIX_EPOCH_OFFSET;
	StringInfo text = &envelope->before_first_lsn;

	envelope->marker = marker;
	resetStringInfo(text);
	append_text(text, &envelope->up_to_commit_time);
	json_write_integer(text, commit_time / 1000);
	json_write_literal(text, ",\"snapshot\":");
	append_marker(envelope, text, marker);
	append_text(text, &envelope->up_to_sequence);
	if (XLogRecPtrIsInvalid(envelope->previous_commit_end))
		json_write_literal(text, "null,");
	else
	{
		json_write_literal(text, "\\\"");
		json_write_integer(text, (int64) envelope->previous_commit_end);
		json_write_literal(text, "\\\",");
	}

	text = &envelope->before_table;
	resetStringInfo(text);
	json_write_literal(text, "]\"");
	append_fine_times(text, commit_time);

	text = &envelope->before_second_lsn;
	resetStringInfo(text);
	json_write_literal(text, ",\"txId\":");
	if (xid != 0)
		json_write_integer(text, (int64) xid);
	else
		json_write_literal(text, "null");
	json_write_literal(text, ",\"lsn\":");

	text = &envelope->after_second_lsn;
	resetStringInfo(text);
	json_write_literal(text, ",\"xmin\":null");
	append_origin(envelope, text, transaction);
	json_write_literal(text, "},\"transaction\":");
}

void
envelope_begin_transaction(Envelope *envelope, const SourceTransaction *transaction)
{
	/* A lone message counts as its own commit. */
	if (!TransactionIdIsValid(transaction->xid))
		envelope->previous_commit_end = transaction->commit_end;
	begin(envelope, transaction, transaction->xid, MARKER_FALSE);
	envelope->previous_commit_end = transaction->commit_end;
}

void
envelope_pass_transaction(Envelope *envelope, XLogRecPtr commit_end)
{
	envelope->previous_commit_end = commit_end;
}

void
envelope_begin_snapshot(Envelope *envelope, const SnapshotRead *read)
{
	begin(envelope, &(SourceTransaction){.commit_time = read->time}, read->xid, read->marker);
}

/* The time of processing, which is formatted again only when its millisecond changes. */
static void
refresh_clock_fields(Envelope *envelope)
{
	int64 now = GetCurrentTimestamp() + UNIX_EPOCH_OFFSET;
	StringInfo text = &envelope->clock_fields;

	if (now / 1000 == envelope->clock_milliseconds)
		return;
	envelope->clock_milliseconds = now / 1000;
	resetStringInfo(text);
	json_write_literal(text, "\",\"ts_ms\":");
	json_write_integer(text, envelope->clock_milliseconds);
	append_fine_times(text, now);
	json_write_literal(text, "}");
}

static inline void
append_row(StringInfo out, const RoutedTable *table, const Row *row, const Row *old_row)
{
	if (row != NULL)
		routed_table_write_row(table, row, old_row, out);
	else
		json_write_literal(out, "null");
}

static void
append_order(StringInfo out, const EventOrder *order, Bytes lsn)
{
	json_write_literal(out, "{\"id\":\"");
	json_write_integer(out, order->xid);
	json_write_char(out, ':');
	json_write_raw(out, lsn.data, lsn.length);
	json_write_literal(out, "\",\"total_order\":");
	json_write_integer(out, order->in_transaction);
	json_write_literal(out, ",\"data_collection_order\":");
	json_write_integer(out, order->in_collection);
	json_write_char(out, '}');
}

/* The members "source" and "transaction". */
static inline void
append_source(const Envelope *envelope, XLogRecPtr position, Bytes table_fields,
			  const EventOrder *order, StringInfo out)
{
	char quoted[MAXINT8LEN + 5] = "\\\"";
	Bytes lsn = BYTES_LITERAL("null");
	Bytes in_sequence = lsn;

	if (likely(!XLogRecPtrIsInvalid(position)))
	{
		lsn = (Bytes){quoted + 2, pg_ulltoa_n(position, quoted + 2)};
		in_sequence = (Bytes){quoted, lsn.length + 4};
		quoted[2 + lsn.length] = '\\';
		quoted[3 + lsn.length] = '"';
	}
	append_text(out, &envelope->before_first_lsn);
	json_write_raw(out, in_sequence.data, in_sequence.length);
	append_text(out, &envelope->before_table);
	json_write_raw(out, table_fields.data, table_fields.length);
	append_text(out, &envelope->before_second_lsn);
	json_write_raw(out, lsn.data, lsn.length);
	append_text(out, &envelope->after_second_lsn);
	if (order != NULL)
		append_order(out, order, lsn);
	else
		json_write_literal(out, "null");
}

void
envelope_write(Envelope *envelope, const RoutedTable *table, const EnvelopeContent *content,
			   StringInfo out)
{
	wrapper_open(table->value_wrapper, out);
	json_write_literal(out, "{\"before\":");
	append_row(out, table, content->before, NULL);
	json_write_literal(out, ",\"after\":");
	append_row(out, table, content->after, content->old_row);
	append_source(envelope, content->lsn, table->source_fields, content->order, out);
	json_write_literal(out, ",\"op\":\"");
	json_write_char(out, content->op);
	refresh_clock_fields(envelope);
	append_text(out, &envelope->clock_fields);
	wrapper_close(table->value_wrapper, out);
}

void
envelope_begin_notice(Envelope *envelope, char op, XLogRecPtr lsn, Bytes source_fields,
					  const EventOrder *order, StringInfo out)
{
	refresh_clock_fields(envelope);
	json_write_literal(out, "{\"op\":\"");
	json_write_char(out, op);
	json_write_literal(out, "\",\"ts_ms\":");
	json_write_integer(out, envelope->clock_milliseconds);
	append_source(envelope, lsn, source_fields, order, out);
}

/* Every member is a scalar, and a name in quotes before a colon cannot be part of a string. */
static void
copy_member(const StringInfoData *object, const char *name, StringInfo out)
{
	char label[32];
	const char *value;
	const char *end;

	snprintf(label, sizeof(label), "\"%s\":", name);
	value = strstr(object->data, label);
	if (value == NULL)
	{
		json_write_literal(out, "null");
		return;
	}
	value += strlen(label);
	end = value + strcspn(value, ",}");
	if (*value == '"')
	{
		for (end = value + 1; *end != '"'; end++)
			end += *end == '\\';
		end++;
	}
	json_write_raw(out, value, (int) (end - value));
}

/* It is cut out of the envelope's own text, so that the two cannot differ. */
void
envelope_write_field(Envelope *envelope, const RoutedTable *table, const EnvelopeContent *content,
					 const AddedField *field, StringInfo out)
{
	StringInfo text = &envelope->scratch;

	/* A change's "false" is then the schema's default, which an added field does not have. */
	if (envelope->marker == MARKER_FALSE && envelope->options->schema_defaults &&
		strcmp(field->member, "snapshot") == 0)
	{
		json_write_literal(out, "null");
		return;
	}
	resetStringInfo(text);
	if (field->parent != NULL)
		append_source(envelope, content->lsn, table->source_fields, content->order, text);
	else
	{
		json_write_literal(text, "\"op\":\"");
		json_write_char(text, content->op);
		refresh_clock_fields(envelope);
		append_text(text, &envelope->clock_fields);
	}
	copy_member(text, field->member, out);
}

void
envelope_write_message(Envelope *envelope, const Message *message, const EventOrder *order,
					   StringInfo out)
{
	envelope_begin_notice(envelope, 'm', message->lsn,
						  BYTES_LITERAL(",\"schema\":\"\",\"table\":\"\""), order, out);
	json_write_literal(out, ",\"message\":{\"prefix\":");
	json_write_text(out, message->prefix, (int) strlen(message->prefix));
	json_write_literal(out, ",\"content\":");
	json_write_binary(out, message->content.data, message->content.length,
					  envelope->options->values.binary_mode);
	json_write_literal(out, "}}");
}

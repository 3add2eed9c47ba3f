/*
 * envelope.c
 *		Writes Debezium's change event, with its fields in Debezium's order.
 *
 * Little in "source" differs between the rows of a transaction, so the text around the parts
 * that do is put together once, when the transaction begins.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "encode/json.h"
#include "route/envelope.h"

#define UNIX_EPOCH_OFFSET ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY)

struct Envelope
{
	StringInfoData up_to_commit_time;
	StringInfoData up_to_sequence;

	/* Of the current transaction, in the order in which they are written. */
	StringInfoData before_first_lsn;
	StringInfoData before_table;
	StringInfoData before_second_lsn;
	StringInfoData before_op;
	XLogRecPtr previous_commit_end;

	StringInfoData clock_fields;
	int64 clock_milliseconds;
};

static inline void
append_text(StringInfo out, const StringInfoData *text)
{
	json_write_raw(out, text->data, text->len);
}

static inline void
append_number(StringInfo out, int64 number)
{
	char digits[MAXINT8LEN + 1];

	json_write_raw(out, digits, pg_lltoa(number, digits));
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
envelope_create(const char *source_name, const char *database_name)
{
	Envelope *envelope = palloc0(sizeof(Envelope));
	StringInfo text = &envelope->up_to_commit_time;

	initStringInfo(text);
	json_write_literal(text, ",\"source\":{\"version\":\"" OUTBOX_CDC_VERSION
							 "\",\"connector\":\"postgresql\",\"name\":");
	json_write_text(text, source_name, (int) strlen(source_name));
	json_write_literal(text, ",\"ts_ms\":");

	text = &envelope->up_to_sequence;
	initStringInfo(text);
	json_write_literal(text, ",\"snapshot\":\"false\",\"db\":");
	json_write_text(text, database_name, (int) strlen(database_name));
	json_write_literal(text, ",\"sequence\":\"[");

	initStringInfo(&envelope->before_first_lsn);
	initStringInfo(&envelope->before_table);
	initStringInfo(&envelope->before_second_lsn);
	initStringInfo(&envelope->before_op);
	initStringInfo(&envelope->clock_fields);
	return envelope;
}

static void
append_origin(StringInfo out, const SourceTransaction *transaction)
{
	if (transaction->origin == NULL)
	{
		json_write_literal(out, ",\"origin\":null,\"origin_lsn\":null");
		return;
	}
	json_write_literal(out, ",\"origin\":");
	json_write_text(out, transaction->origin, (int) strlen(transaction->origin));
	json_write_literal(out, ",\"origin_lsn\":");
	append_number(out, (int64) transaction->origin_lsn);
}

void
envelope_begin_transaction(Envelope *envelope, const SourceTransaction *transaction)
{
	int64 commit_time = transaction->commit_time + UNIX_EPOCH_OFFSET;
	StringInfo text = &envelope->before_first_lsn;

	resetStringInfo(text);
	append_text(text, &envelope->up_to_commit_time);
	append_number(text, commit_time / 1000);
	append_text(text, &envelope->up_to_sequence);
	if (XLogRecPtrIsInvalid(envelope->previous_commit_end))
		json_write_literal(text, "null,\\\"");
	else
	{
		json_write_literal(text, "\\\"");
		append_number(text, (int64) envelope->previous_commit_end);
		json_write_literal(text, "\\\",\\\"");
	}
	envelope->previous_commit_end = transaction->commit_end;

	text = &envelope->before_table;
	resetStringInfo(text);
	json_write_literal(text, "\\\"]\"");
	append_fine_times(text, commit_time);

	text = &envelope->before_second_lsn;
	resetStringInfo(text);
	json_write_literal(text, ",\"txId\":");
	append_number(text, transaction->xid);
	json_write_literal(text, ",\"lsn\":");

	text = &envelope->before_op;
	resetStringInfo(text);
	json_write_literal(text, ",\"xmin\":null");
	append_origin(text, transaction);
	json_write_literal(text, "},\"transaction\":null,\"op\":\"");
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
	append_number(text, envelope->clock_milliseconds);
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

void
envelope_write(Envelope *envelope, const RoutedTable *table, const EnvelopeContent *content,
			   StringInfo out)
{
	char lsn[MAXINT8LEN + 1];
	int lsn_length = pg_ulltoa_n(content->lsn, lsn);

	json_write_literal(out, "{\"before\":");
	append_row(out, table, content->before, NULL);
	json_write_literal(out, ",\"after\":");
	append_row(out, table, content->after, content->old_row);

	append_text(out, &envelope->before_first_lsn);
	json_write_raw(out, lsn, lsn_length);
	append_text(out, &envelope->before_table);
	json_write_raw(out, table->source_fields.data, table->source_fields.length);
	append_text(out, &envelope->before_second_lsn);
	json_write_raw(out, lsn, lsn_length);
	append_text(out, &envelope->before_op);
	json_write_raw(out, &content->op, 1);
	refresh_clock_fields(envelope);
	append_text(out, &envelope->clock_fields);
}

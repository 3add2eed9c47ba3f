/*
 * look.c
 *		The SQL functions that show records and keys to a person.
 *
 * Any role may be given them, because they keep to its own rights on the table.
 */
#include "postgres.h"

#include "api/call.h"
#include "compat.h"
#include "monitor/blocked_key.h"
#include "monitor/preview.h"
#include "monitor/tail.h"

SQL_FUNCTION(cdc_preview);
SQL_FUNCTION(cdc_tail);
SQL_FUNCTION(cdc_blocked_key);

#define MOST_SHOWN 1000

static int
count_argument(FunctionCallInfo fcinfo, const char *name)
{
	int count = PG_GETARG_INT32(2);

	if (count < 1 || count > MOST_SHOWN)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"%s\" must be between 1 and %d", name, MOST_SHOWN),
				errhint("To see more, read the topic with a Kafka consumer."));
	return count;
}

static void
add_record_row(const RecordText *record, void *result)
{
	result_set_text(result, "topic", record->topic);
	result_set_text(result, "key", record->key);
	result_set_text(result, "value", record->value);
	result_set(result, "headers", JsonbPGetDatum(record->headers));
	result_end_row(result);
}

Datum
cdc_preview(PG_FUNCTION_ARGS)
{
	const Pipeline *pipeline = call_get_pipeline(fcinfo);

	preview_table(pipeline, PG_GETARG_OID(1), count_argument(fcinfo, "rows"), add_record_row,
				  result_begin(fcinfo));
	return (Datum) 0;
}

Datum
cdc_tail(PG_FUNCTION_ARGS)
{
	const Pipeline *pipeline = call_get_pipeline(fcinfo);

	tail_table(pipeline, PG_GETARG_OID(1), count_argument(fcinfo, "records"), add_record_row,
			   result_begin(fcinfo));
	return (Datum) 0;
}

Datum
cdc_blocked_key(PG_FUNCTION_ARGS)
{
	Jsonb *key = blocked_key(call_get_pipeline(fcinfo));

	if (key == NULL)
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(key);
}

/*
 * context_headers.c
 *		Debezium's headers that say which connector, and which run of it, wrote a record.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"

#include "route/context_headers.h"

#define CONTEXT_HEADER(name) BYTES_LITERAL("__debezium.context." name)

static char id_of_run[RUN_ID_SIZE];

void
run_id_adopt(const char *id)
{
	strlcpy(id_of_run, id, sizeof(id_of_run));
}

const char *
run_id(void)
{
	if (unlikely(id_of_run[0] == '\0'))
	{
		LOCAL_FCINFO(no_arguments, 0);

		InitFunctionCallInfoData(*no_arguments, NULL, 0, InvalidOid, NULL, NULL);
		run_id_adopt(DatumGetCString(DirectFunctionCall1(uuid_out, gen_random_uuid(no_arguments))));
	}
	return id_of_run;
}

void
context_headers_insert(Record *record, int position, const Options *options)
{
	const RecordHeader context[] = {
		{CONTEXT_HEADER("connectorLogicalName"), bytes_of(options->topic_prefix)},
		{CONTEXT_HEADER("taskId"), BYTES_LITERAL("0")},
		{CONTEXT_HEADER("connectorName"), BYTES_LITERAL("postgresql")},
		{CONTEXT_HEADER("runId"), {run_id(), RUN_ID_SIZE - 1}},
	};
	RecordHeader *place = &record->headers[position];

	Assert(record->header_count + lengthof(context) < RECORD_MAX_HEADERS);
	memmove(place + lengthof(context), place,
			(record->header_count - position) * sizeof(RecordHeader));
	memcpy(place, context, sizeof(context));
	record->header_count += lengthof(context);
}

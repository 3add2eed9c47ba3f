/*
 * format.h
 *		Turns a finished JSON record into the format that its table's options ask for.
 *
 * A NULL RecordFormat stands for JSON, which needs nothing done.
 */
#ifndef OUTBOX_CDC_FORMAT_FORMAT_H
#define OUTBOX_CDC_FORMAT_FORMAT_H

#include "lib/stringinfo.h"

#include "common/record.h"
#include "encode/encode.h"
#include "options/options.h"

typedef struct RecordFormat RecordFormat;
typedef struct EventStamp EventStamp;

/* Hold a converted record until the next. */
typedef struct FormatBuffers
{
	StringInfoData key;
	StringInfoData value;
} FormatBuffers;

/* The options under which the JSON must be written. */
extern const Options *format_json_options(const Options *options);

/* For the columns of a key or a value. */
static inline EncodeTarget
format_json_target(const Options *options, bool is_wrapped)
{
	return is_wrapped || options->format == FORMAT_AVRO ? TARGET_JSON_WITH_SCHEMA : TARGET_JSON;
}

/*
 * These allocate in CurrentMemoryContext. The key's schema is NULL if there is no key. A mixed
 * topic also has records of other names.
 */
extern RecordFormat *format_create_avro(const Topic *topic, bool is_mixed, const LogicalSchema *key,
										const LogicalSchema *value, const Options *options);

/* The table is invalid for an outbox of messages. */
extern RecordFormat *format_create_cloudevents(Oid table, bool is_outbox, const Options *options);
extern void format_buffers_init(FormatBuffers *buffers);

/* Only CloudEvents need the stamp. They leave garbage in CurrentMemoryContext, and Avro none. */
extern void format_convert(RecordFormat *format, const EventStamp *stamp, FormatBuffers *buffers,
						   Record *record);

#endif

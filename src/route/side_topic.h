/*
 * side_topic.h
 *		A topic that is the pipeline's rather than a table's: of messages, transactions or
 *		heartbeats.
 */
#ifndef OUTBOX_CDC_SIDE_TOPIC_H
#define OUTBOX_CDC_SIDE_TOPIC_H

#include "format/format.h"
#include "route/column.h"

#define COMMON_PACKAGE "io.debezium.connector.common."

typedef struct SideTopic
{
	Topic topic;
	const Options *options;
	const char *key_field;
	Bytes key_wrapper; /* {"schema":...,"payload": or null */
	Bytes value_wrapper;
	StringInfoData key;
	StringInfoData value;
	RecordFormat *format;
	FormatBuffers converted;
} SideTopic;

extern char *message_topic_name(const Options *options);
extern char *transaction_topic_name(const Options *options);
extern char *heartbeat_topic_name(const Options *options);

/* The key is a struct of one string. */
extern SideTopic *side_topic_create(const char *name, const LogicalSchema *key,
									const LogicalSchema *value, const Options *options);

/* The caller appends the value's JSON to what the first returns. The key is in UTF-8. */
extern StringInfo side_topic_begin_record(SideTopic *side, const char *key);
extern void side_topic_end_record(SideTopic *side, Record *record);

#endif

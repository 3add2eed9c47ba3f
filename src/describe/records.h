/*
 * records.h
 *		What a consumer has to know about a table's records in one topic.
 */
#ifndef OUTBOX_CDC_RECORDS_H
#define OUTBOX_CDC_RECORDS_H

#include "catalog/pipeline.h"
#include "encode/schema.h"

/* All text is UTF-8, except where it is for messages. */
typedef struct TableRecords
{
	const char *pipeline;
	const char *schema_name;
	const char *table_name;
	const char *label; /* the qualified and quoted name, for messages */
	const Options *options;

	const char *topic;
	const char *brokers;  /* NULL if they are in a file */
	const char *registry; /* or NULL; the option refuses URLs with credentials */
	bool is_shared;		  /* the topic has other tables' records too */
	bool is_avro;
	bool is_flat;
	bool is_in_cloudevent; /* the value is the "data" of a structured one */
	bool key_is_wrapped;   /* in {"schema":...,"payload":...} */
	bool value_is_wrapped;

	const LogicalSchema *key;	/* NULL for null keys */
	const LogicalSchema *value; /* an envelope, or a flattened row */
	const LogicalSchema *row;	/* the envelope's "after", or the flattened row */

	/* The fields of the row that identify it, are never null and make up the key; or NIL. */
	List *primary_key;
	bool key_is_unique;

	int operations;		   /* the OPERATION_* bits that have records */
	bool deletes_are_bare; /* a flattened delete is at most a tombstone */
	bool deletes_are_dropped;
	bool has_placeholders;	  /* for unchanged TOASTed values */
	const char *lacks_before; /* the table, or one partition, that logs only part of old rows */
} TableRecords;

/*
 * As the table is now, in its own topic or else in topic.shared. Raises an error if the pipeline
 * has no such records.
 */
extern TableRecords *table_records(const Pipeline *pipeline, Oid table, bool in_shared_topic);

/* Whether a consumer is told the schema, and so can read Connect's logical types. */
static inline bool
records_have_schema(const TableRecords *records)
{
	return records->is_avro || records->value_is_wrapped;
}

#endif

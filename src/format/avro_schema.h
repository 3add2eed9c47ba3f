/*
 * avro_schema.h
 *		Logical schemas as Avro schemas.
 */
#ifndef OUTBOX_CDC_FORMAT_AVRO_SCHEMA_H
#define OUTBOX_CDC_FORMAT_AVRO_SCHEMA_H

#include "encode/schema.h"

/*
 * Appends the Avro schema as JSON in UTF-8. Raises an error if two fields of a struct have the same
 * name once the characters that Avro forbids have been replaced.
 */
extern void avro_write_schema(const LogicalSchema *schema, StringInfo out);

/* Returns the full name of the Avro record for a struct. */
extern char *avro_record_name(const LogicalSchema *schema);

/*
 * Whether the schema has a default that Avro can express. If so, and the schema is optional, null
 * is the second branch of its union instead of the first.
 */
extern bool avro_has_default(const LogicalSchema *schema);

/* Avro's maps have strings for keys. Any other map becomes an array of records. */
static inline bool
avro_is_map(const LogicalSchema *schema)
{
	return schema->type == SCHEMA_MAP && schema->keys->type == SCHEMA_STRING;
}

#endif

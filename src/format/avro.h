/*
 * avro.h
 *		Logical schemas and their values in Avro.
 */
#ifndef OUTBOX_CDC_FORMAT_AVRO_H
#define OUTBOX_CDC_FORMAT_AVRO_H

#include "encode/schema.h"

/*
 * Appends the Avro schema as JSON in UTF-8. Raises an error if two fields of a struct have one name
 * once it is legal.
 */
extern void avro_write_schema(const LogicalSchema *schema, StringInfo out);

/* A struct's full name there. */
extern char *avro_record_name(const LogicalSchema *schema);

/* If so, and it is optional, null is the second branch of its union instead of the first. */
extern bool avro_has_default(const LogicalSchema *schema);

/* Avro's maps have strings for keys. Any other is an array of records. */
static inline bool
avro_is_map(const LogicalSchema *schema)
{
	return schema->type == SCHEMA_MAP && schema->keys->type == SCHEMA_STRING;
}

typedef struct AvroPlan AvroPlan;

/* Prepares for the values of a schema, in CurrentMemoryContext. It keeps no pointer into that. */
extern AvroPlan *avro_plan_create(const LogicalSchema *schema);

/*
 * Appends the binary encoding of a value that was written for TARGET_JSON_WITH_SCHEMA, with
 * decimals in base64. The text must be followed by a NUL.
 */
extern void avro_write_value(const AvroPlan *plan, const char *json, int length, StringInfo out);

#endif

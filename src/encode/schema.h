/*
 * schema.h
 *		What a value is to a consumer, whatever the format: Kafka Connect's data model.
 *
 * All text is UTF-8. A schema points to the strings and schemas that it is given, and is allocated
 * in CurrentMemoryContext. One schema may be part of several others.
 */
#ifndef OUTBOX_CDC_SCHEMA_H
#define OUTBOX_CDC_SCHEMA_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#define SCHEMA_OPTIONAL true
#define SCHEMA_REQUIRED false

typedef enum SchemaType
{
	SCHEMA_BOOLEAN,
	SCHEMA_INT16,
	SCHEMA_INT32,
	SCHEMA_INT64,
	SCHEMA_FLOAT32,
	SCHEMA_FLOAT64,
	SCHEMA_STRING,
	SCHEMA_BYTES,
	SCHEMA_ARRAY,
	SCHEMA_MAP,
	SCHEMA_STRUCT
} SchemaType;

typedef struct LogicalSchema
{
	SchemaType type;
	bool optional;
	const char *name; /* what the type stands for, or NULL if just itself */
	bool has_version;
	int version;
	const char *doc;
	List *parameters;		   /* of SchemaParameter */
	const char *default_value; /* a literal in JSON's syntax, or NULL */

	List *fields;				 /* of a struct: SchemaField */
	struct LogicalSchema *keys;	 /* of a map */
	struct LogicalSchema *items; /* an array's elements, or a map's values */

	/* Hints for downstream DDL. No record shows them. */
	Oid source_type; /* never a domain; invalid unless this is a PostgreSQL value */
	int32 source_typmod;
	const char *unavailable_value; /* an unchanged TOASTed value's JSON, if the owner has set it */
} LogicalSchema;

typedef struct SchemaParameter
{
	const char *name;
	const char *value;
} SchemaParameter;

typedef struct SchemaField
{
	const char *name;
	LogicalSchema *schema;
} SchemaField;

/* They are in order of width. */
static inline bool
schema_type_is_number(SchemaType type)
{
	return type >= SCHEMA_INT16 && type <= SCHEMA_FLOAT64;
}

extern LogicalSchema *schema_create(SchemaType type, bool optional);

/* A version of 0 stands for none. */
extern LogicalSchema *schema_create_named(SchemaType type, bool optional, const char *name,
										  int version);
extern LogicalSchema *schema_create_map(SchemaType keys, LogicalSchema *values, bool optional);

extern void schema_add_field(LogicalSchema *parent, const char *name, LogicalSchema *schema);

/* Adds a field that is only a type, and returns its schema. */
extern LogicalSchema *schema_add_plain_field(LogicalSchema *parent, const char *name,
											 SchemaType type, bool optional);
extern void schema_add_parameter(LogicalSchema *schema, const char *name, const char *value);

/* Appends the schema as Connect's JsonConverter writes it. */
extern void connect_write_schema(const LogicalSchema *schema, StringInfo out);

/* Appends {"schema":...,"payload": and leaves the payload and the closing brace to the caller. */
extern void connect_begin_wrapper(const LogicalSchema *schema, StringInfo out);

#endif

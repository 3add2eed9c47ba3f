/*
 * schema.c
 *		Builds logical schemas.
 */
#include "postgres.h"

#include "encode/schema.h"

LogicalSchema *
schema_create(SchemaType type, bool optional)
{
	return schema_create_named(type, optional, NULL, 0);
}

LogicalSchema *
schema_create_named(SchemaType type, bool optional, const char *name, int version)
{
	LogicalSchema *schema = palloc(sizeof(LogicalSchema));

	*schema = (LogicalSchema){type, optional, name, version != 0, version};
	return schema;
}

LogicalSchema *
schema_create_map(SchemaType keys, LogicalSchema *values, bool optional)
{
	LogicalSchema *map = schema_create(SCHEMA_MAP, optional);

	map->keys = schema_create(keys, SCHEMA_REQUIRED);
	map->items = values;
	return map;
}

void
schema_add_field(LogicalSchema *parent, const char *name, LogicalSchema *schema)
{
	SchemaField *field = palloc(sizeof(SchemaField));

	Assert(parent->type == SCHEMA_STRUCT);
	*field = (SchemaField){name, schema};
	parent->fields = lappend(parent->fields, field);
}

LogicalSchema *
schema_add_plain_field(LogicalSchema *parent, const char *name, SchemaType type, bool optional)
{
	LogicalSchema *schema = schema_create(type, optional);

	schema_add_field(parent, name, schema);
	return schema;
}

void
schema_add_parameter(LogicalSchema *schema, const char *name, const char *value)
{
	SchemaParameter *parameter = palloc(sizeof(SchemaParameter));

	*parameter = (SchemaParameter){name, value};
	schema->parameters = lappend(schema->parameters, parameter);
}

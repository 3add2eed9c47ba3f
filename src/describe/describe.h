/*
 * describe.h
 *		Describes a table's records as a schema, or as DDL for a system that reads them.
 */
#ifndef OUTBOX_CDC_DESCRIBE_DESCRIBE_H
#define OUTBOX_CDC_DESCRIBE_DESCRIBE_H

#include "catalog/pipeline.h"

/* Returns the text in the database's encoding. The arguments are those of cdc_schema(). */
extern char *schema_describe(const Pipeline *pipeline, Oid table, const char *format_name,
							 bool of_key, bool in_shared_topic);

#endif

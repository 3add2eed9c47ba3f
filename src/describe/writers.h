/*
 * writers.h
 *		The writers behind cdc_schema(). Each appends UTF-8.
 */
#ifndef OUTBOX_CDC_DESCRIBE_WRITERS_H
#define OUTBOX_CDC_DESCRIBE_WRITERS_H

#include "describe/records.h"

/* Of the records' key or value, as a whole JSON document. */
extern void json_schema_write(const TableRecords *records, bool of_key, StringInfo out);

/* These raise an error for records that their system cannot read under any setting of its own. */
typedef void DdlWriter(const TableRecords *records, StringInfo out);

extern DdlWriter deltastream_write_ddl;
extern DdlWriter flink_write_ddl;
extern DdlWriter ksql_write_ddl;
extern DdlWriter postgres_write_ddl;
extern DdlWriter snowflake_write_ddl;

#endif

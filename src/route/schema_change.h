/*
 * schema_change.h
 *		The record that announces a table's new columns.
 */
#ifndef OUTBOX_CDC_SCHEMA_CHANGE_H
#define OUTBOX_CDC_SCHEMA_CHANGE_H

#include "route/column_filter.h"
#include "route/envelope.h"
#include "route/side_topic.h"

#define OP_SCHEMA_CHANGE 's'

/* A JSON array of the columns that events have. The key is a list of names. */
extern char *schema_change_describe(TupleDesc columns, List *key, const ColumnFilter *filter);

extern char *schema_change_topic_name(const Options *options);
extern SideTopic *schema_change_topic(const Options *options);

typedef struct SchemaChange
{
	Oid table;
	XLogRecPtr lsn;
	const char *old_columns;
	const char *new_columns;
} SchemaChange;

extern void schema_change_write(SideTopic *side, Envelope *envelope, const SchemaChange *change,
								Record *record);

#endif

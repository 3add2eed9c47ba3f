/*
 * envelope.h
 *		Debezium's change event, as JSON.
 */
#ifndef OUTBOX_CDC_ENVELOPE_H
#define OUTBOX_CDC_ENVELOPE_H

#include "datatype/timestamp.h"
#include "storage/itemptr.h"

#include "options/column_syntax.h"
#include "route/table.h"

#define UNIX_EPOCH_OFFSET ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY)

typedef struct SourceTransaction
{
	TransactionId xid; /* invalid for a message that is not transactional */
	XLogRecPtr first_change;
	XLogRecPtr commit_lsn; /* where the commit record starts */
	XLogRecPtr commit_end;
	TimestampTz commit_time;
	const char *origin; /* NULL for a local transaction */
	XLogRecPtr origin_lsn;
} SourceTransaction;

/* The values of source.snapshot. */
typedef enum SnapshotMarker
{
	MARKER_FALSE,
	MARKER_TRUE,
	MARKER_FIRST,
	MARKER_FIRST_IN_TABLE,
	MARKER_LAST_IN_TABLE,
	MARKER_LAST,
	MARKER_INCREMENTAL,
} SnapshotMarker;

/* Tells a row that a job has read from any other, and is the same if it is read again. */
typedef struct RowVersion
{
	int64 job;
	Oid part;
	Oid file;
	ItemPointerData place;
	TransactionId xmin;
} RowVersion;

/* What stands for the transaction in the rows of a snapshot. */
typedef struct SnapshotRead
{
	TimestampTz time;
	XLogRecPtr lsn; /* both are 0 for null */
	uint64 xid;
	SnapshotMarker marker;
	RowVersion row; /* the current one */
} SnapshotRead;

typedef struct Envelope Envelope;

extern Envelope *envelope_create(const Options *options, const char *database_name);
extern void envelope_begin_transaction(Envelope *envelope, const SourceTransaction *transaction);
extern void envelope_pass_transaction(Envelope *envelope, XLogRecPtr commit_end);
extern void envelope_begin_snapshot(Envelope *envelope, const SnapshotRead *read);

/* An event's place in its transaction, counted from 1. */
typedef struct EventOrder
{
	TransactionId xid;
	int64 in_transaction;
	int64 in_collection;
} EventOrder;

/* Any of the rows may be NULL. old_row supplies the unchanged TOASTed values of "after". */
typedef struct EnvelopeContent
{
	char op;
	XLogRecPtr lsn;
	const Row *before;
	const Row *after;
	const Row *old_row;
	const EventOrder *order; /* NULL without transaction metadata */
} EnvelopeContent;

extern void envelope_write(Envelope *envelope, const RoutedTable *table,
						   const EnvelopeContent *content, StringInfo out);

/* One member of what that would write. */
extern void envelope_write_field(Envelope *envelope, const RoutedTable *table,
								 const EnvelopeContent *content, const AddedField *field,
								 StringInfo out);

/* Opens the object of an event that is not about a row. The caller adds members and closes it. */
extern void envelope_begin_notice(Envelope *envelope, char op, XLogRecPtr lsn, Bytes source_fields,
								  const EventOrder *order, StringInfo out);

/* What pg_logical_emit_message() wrote. */
typedef struct Message
{
	const char *prefix;
	Bytes content;
	XLogRecPtr lsn;
	uint64 number; /* among the transaction's changes */
} Message;

extern void envelope_write_message(Envelope *envelope, const Message *message,
								   const EventOrder *order, StringInfo out);

#endif

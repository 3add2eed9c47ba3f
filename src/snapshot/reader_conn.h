/*
 * reader_conn.h
 *		A worker's end of the queues to its snapshot reader.
 */
#ifndef OUTBOX_CDC_SNAPSHOT_READER_CONN_H
#define OUTBOX_CDC_SNAPSHOT_READER_CONN_H

#include "lib/stringinfo.h"

#include "catalog/snapshot_job.h"
#include "common/record.h"

/*
 * What a worker asks of its snapshot reader, and the reader's replies.
 *
 * Each request gets one reply, and the worker has one request out at a time. The reader keeps
 * nothing between them but the rest of a pass, so a reply that is not wanted can be thrown away.
 */

typedef enum RequestKind
{
	REQUEST_HELLO,	   /* answered once the reader has started */
	REQUEST_NEXT_PART, /* after the cursor's */
	REQUEST_ROWS,	   /* from the cursor on */
	REQUEST_KEYS,	   /* the rows of the cursor's part that have these keys */
	REQUEST_SAVE,	   /* the cursor, and the state unless it is pending */
} RequestKind;

typedef struct ReaderRequest
{
	RequestKind kind;
	int64 job;
	SnapshotCursor cursor;
	int key_count;
	bool none_sent;		  /* by any job that runs with this one */
	bool continue_pass;	  /* if it is still open */
	bool takes_unencoded; /* as a RecordSink may */
	JobState state;
	Bytes text; /* the keys, each a counted string; or a failed job's error */
} ReaderRequest;

typedef enum ReplyKind
{
	REPLY_DONE,
	REPLY_BUSY,		  /* ask again later; the text says why */
	REPLY_FAILED,	  /* the text is the error, with no row data */
	REPLY_BLOCKED,	  /* a row cannot be encoded; the text is the error, a NUL, and the hint */
	REPLY_UNCAPTURED, /* the job's table has been dropped or removed */
	REPLY_OTHER_KEY,  /* the part is no longer read by the key that the request has */
} ReplyKind;

typedef struct ReaderReply
{
	ReplyKind kind;
	SnapshotCursor cursor; /* after these rows */
	bool at_end;		   /* of the part; for REQUEST_NEXT_PART, of the job */
	bool is_pass;		   /* all of the part is read under one snapshot */
	bool began_pass;
	int rows_read;
	int rows_sent;
	int keys_done;
	int rows_per_second; /* the table's limit, or 0 */
	Oid published_as;
	EventPosition blocked;

	/* The rows' snapshot. Every commit that it sees ends at or before the horizon. */
	XLogRecPtr horizon;
	TransactionId xmax;
	Bytes running; /* an array of top-level xids */

	Bytes text;
	Bytes topics;  /* see message_put_topic() */
	Bytes schemas; /* each a counted definition */
	Bytes records; /* see message_put_record() */
} ReaderReply;

/* What is unpacked points into the message, but for the cursor's mark. */
extern void message_pack_request(StringInfo message, const ReaderRequest *request);
extern ReaderRequest message_unpack_request(Bytes message);

/* The records are left out, and follow in the same message. */
extern void message_pack_reply(StringInfo message, const ReaderReply *reply);
extern ReaderReply message_unpack_reply(Bytes message);

/* Each "take" moves "rest" on, past what the matching "put" has appended. */
extern void message_put_counted(StringInfo out, Bytes bytes);
extern Bytes message_take_counted(Bytes *rest);
extern void message_put_topic(StringInfo out, const Topic *topic);
extern Topic message_take_topic(Bytes *rest);

/* A record's topic has that number among the reply's. Its schemas' handles count from 1 there. */
extern void message_put_record(StringInfo out, const Record *record, int topic_number);
extern void message_take_record(Bytes *rest, Topic *topics, RecordSchema *schemas, Record *record);

/* Returns false if no background worker is free. */
extern bool reader_link_open(const Pipeline *pipeline);
extern bool reader_link_is_open(void);

/* The reader deals with what it has been sent, and exits. Neither waits nor raises an error. */
extern void reader_link_close(void);

/* Closes the link and gives the reader a moment before it is terminated. */
extern void reader_link_finish(void);

/* Never waits. What the queue cannot take at once goes with later calls of the next. */
extern void reader_link_send(const ReaderRequest *request);

/*
 * Never waits. Null if no whole reply has come; otherwise valid until the next call. Raises an
 * error if the reader has gone.
 */
extern Bytes reader_link_receive(void);

#endif

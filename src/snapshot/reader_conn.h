/*
 * reader_conn.h
 *		The connection between a worker and its snapshot reader, and the messages that it carries.
 *
 * Each request gets one reply, and the worker has one request out at a time. Between requests the
 * reader keeps nothing but the rest of a full scan and of a comparison. So the worker may discard
 * the reply to any other request, and ask again.
 */
#ifndef OUTBOX_CDC_SNAPSHOT_READER_CONN_H
#define OUTBOX_CDC_SNAPSHOT_READER_CONN_H

#include "lib/stringinfo.h"

#include "catalog/verification.h"
#include "common/record.h"
#include "route/envelope.h"
#include "shmem/shared.h"

typedef enum RequestKind
{
	REQUEST_HELLO,	   /* does nothing; its reply says that the reader has started */
	REQUEST_JOBS,	   /* takes up new jobs; the reply's text lists the unfinished ones */
	REQUEST_COMPARE,   /* takes a job's comparison a step further, or begins it */
	REQUEST_NEXT_LEAF, /* finds the leaf table that follows the cursor's */
	REQUEST_ROWS,	   /* reads a chunk, from the cursor on */
	REQUEST_KEYS,	   /* reads a chunk of the rows that have certain keys */
	REQUEST_SAVE,	   /* stores the cursor and the state in the catalog, and stages cursors */
} RequestKind;

typedef struct ReaderRequest
{
	RequestKind kind;
	int64 job;
	SnapshotCursor cursor;

	/* For REQUEST_ROWS and REQUEST_KEYS */
	bool none_sent;			  /* no job has sent a row yet, so the next is marked as the first */
	bool continues_full_scan; /* go on with the job's full scan, if the reader still has it */
	bool takes_unencoded;	  /* as in a RecordSink */
	RecordLimits limits;	  /* likewise */
	int key_count;
	Bytes keys; /* each as message_put_bytes() writes it */

	/* For REQUEST_SAVE */
	JobState state;
	Bytes error;		  /* with JOB_FAILED */
	Bytes staged;		  /* null, or the argument of snapshot_job_stage_cursors() */
	int64 last_staged_id; /* the greatest id among those cursors */
	Verification found;	  /* with JOB_DONE */
} ReaderRequest;

typedef enum ReplyKind
{
	REPLY_DONE,
	REPLY_BUSY,		  /* ask again later; the text says why */
	REPLY_FAILED,	  /* the text is the error, with no row data */
	REPLY_BLOCKED,	  /* a row cannot be encoded; the text is the error, a NUL, and the hint */
	REPLY_UNCAPTURED, /* the job's table has been dropped, or removed from the pipeline */
	REPLY_OTHER_KEY,  /* the keys of the request do not fit the index that the leaf is read by */
} ReplyKind;

/* What the worker must know of the MVCC snapshot under which a chunk was read. */
typedef struct ChunkSnapshot
{
	XLogRecPtr high_watermark; /* every commit that the snapshot sees ends at or before this */
	TransactionId xmax;
	Bytes running; /* an array of the top-level xids that were in progress */
} ChunkSnapshot;

typedef struct ReaderReply
{
	ReplyKind kind;
	SnapshotCursor cursor; /* after the rows of this chunk */
	bool at_end;		   /* of the leaf table; for REQUEST_NEXT_LEAF, of the job */
	bool is_brief;		   /* for REQUEST_NEXT_LEAF: the leaf is small, and the job's last */
	bool is_full_scan;	   /* all of the leaf's chunks have the same snapshot */
	bool began_full_scan;  /* and this is the first of them */
	bool may_be_withheld;  /* the records have no key: see worker/core/null_keys.h */
	int rows_read;
	int rows_sent;
	int keys_done;		   /* how many of the request's keys have been looked up */
	int rows_per_second;   /* the table's limit, or 0 */
	Oid published_as;	   /* the table that the records are about */
	EventPosition blocked; /* with REPLY_BLOCKED, the row's event */
	ChunkSnapshot snapshot;

	/*
	 * For REQUEST_COMPARE. If there is a high watermark, the next step must wait until Kafka has
	 * the stream up to there. The records are deletions, the cursor only counts the rows that have
	 * been compared, and at_end says that the comparison is over.
	 */
	bool needs_touched_keys; /* from now on; see worker/backfill/touched_keys.h */
	bool has_rows_to_send;	 /* with at_end */
	Verification found;		 /* likewise */

	Bytes text;
	Bytes topics;  /* what the records' handles stand for; see message_put_topic() */
	Bytes schemas; /* likewise, each a definition as message_put_bytes() writes it */
	Bytes records; /* as in protocol/record_layout.h; with REPLY_BLOCKED, the row's key */
} ReaderReply;

/* What a reader is told when it starts. */
typedef struct ReaderSetup
{
	Oid database;
	NameData pipeline_name;
	char pipeline_id[PIPELINE_ID_SIZE];
	char run_id[RUN_ID_SIZE];
} ReaderSetup;

static inline ReaderReply
reply_in_words(ReplyKind kind, const char *text)
{
	return (ReaderReply){kind, .text = bytes_of(text)};
}

/* If there is a reason to wait, makes the reply say so and returns true. */
static inline bool
reply_if_busy(ReaderReply *reply, const char *why)
{
	if (why != NULL)
		*reply = reply_in_words(REPLY_BUSY, why);
	return why != NULL;
}

/* What the handles in a reply's records stand for, as record_unpack() takes them. */
extern Topic *reply_topics(const ReaderReply *reply);
extern RecordSchema *reply_schemas(const ReaderReply *reply);

extern ChunkSnapshot chunk_snapshot_copy(ChunkSnapshot snapshot, MemoryContext context);

/* The fields of messages. Each "take" moves "rest" past what the matching "put" has appended. */
extern void message_put_bytes(StringInfo out, Bytes bytes);
extern Bytes message_take_bytes(Bytes *rest);
extern void message_put_cursor(StringInfo out, const SnapshotCursor *cursor);
extern SnapshotCursor message_take_cursor(Bytes *rest);
extern void message_put_topic(StringInfo out, const Topic *topic);
extern void message_put_job(StringInfo out, const SnapshotJob *job);
extern SnapshotJob message_take_job(Bytes *rest);

/* The worker's end */
extern bool reader_conn_open(const Pipeline *pipeline);
extern bool reader_conn_is_open(void);
extern void reader_conn_close(void);
extern void reader_conn_finish(void);
extern void reader_conn_send_request(const ReaderRequest *request);
extern Bytes reader_conn_receive_reply(void);
extern ReaderReply message_unpack_reply(Bytes message);

/* The reader's end */
extern ReaderSetup *reader_conn_attach(Datum segment_handle);
extern bool reader_conn_await_request(ReaderRequest *request, void (*wait)(void));
extern void reader_conn_send_reply(const ReaderReply *reply, void (*wait)(void));

#endif

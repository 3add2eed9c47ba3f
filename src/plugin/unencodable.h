/*
 * unencodable.h
 *		Changes and rows that raise an error when they are encoded.
 *
 * For a sink that takes them, such an event becomes a record that is for no topic. Its op is
 * OP_UNENCODED and its headers are those below. Its value is the rows as in plugin/row_text.h; or
 * a message's content, and then its key is the prefix.
 *
 * Its table is the one it is published as. If the rows are a partition's, more headers follow,
 * since masks and keys can be that partition's own. The names run from it up to the table.
 */
#ifndef OUTBOX_CDC_PLUGIN_UNENCODABLE_H
#define OUTBOX_CDC_PLUGIN_UNENCODABLE_H

#include "catalog/capture.h"
#include "common/record.h"
#include "encode/size_limit.h"
#include "plugin/messages.h"
#include "plugin/relation_cache.h"
#include "plugin/router.h"

/*
 * The rows of a change as JSON of their values' own text, which no option can make unwritable.
 *
 * {"before": {"id": "1"}, "after": {"id": "1"}, "unchanged": ["body"]}, in the database's encoding.
 * A row that the change lacks is left out, and so is a value that the WAL lacks, which is listed.
 */

/* Null if the text would have more bytes than the limit. */
extern Bytes row_text_write(TupleDesc columns, const Row *old_row, const Row *new_row,
							uint64 limit);

/* Sets the change's rows. Runs input functions, and so the constraints of any domain. */
extern void row_text_read(Bytes text, TupleDesc columns, Change *change);

#define OP_UNENCODED '!'
#define OWN_FILTERS "own"

/* All are text. The operation is an envelope's op, the time microseconds since 2000. */
enum
{
	UNENCODED_ERROR,
	UNENCODED_OPERATION,
	UNENCODED_XID,
	UNENCODED_LSN,
	UNENCODED_COMMIT_TIME,
	UNENCODED_HEADERS,
	UNENCODED_PARTITION_OID = UNENCODED_HEADERS,
	UNENCODED_PARTITION_FILTERS, /* OWN_FILTERS, or another word */
	UNENCODED_PARTITION_NAMES,
};

typedef struct Attempt
{
	Router *router;
	RecordSink *sink;
	TransactionId xid; /* these two are 0 for a snapshot */
	TimestampTz commit_time;
} Attempt;

/* What was being encoded when an error came. */
typedef struct Interruption
{
	EventPosition event;
	Oid table;			   /* invalid for a message */
	TransactionId row_xid; /* that wrote it, if it is the streamed row of an outbox table */
} Interruption;

/* Whether the error being handled says nothing about the work that was being done. */
extern bool error_is_circumstantial(const ErrorData *error);

/*
 * For an error that interrupted an event. Returns whether the event is at fault, and then leaves
 * the error with a message and a hint that quote no value.
 */
extern bool unencodable_takes_blame(ErrorData *error);

/*
 * Does the work in a subtransaction. Returns NULL, or the message of an error for which the event
 * is to blame; given a router, that is only one that interrupts it. Other errors are raised.
 */
extern const char *unencodable_catch(const Router *router, void (*work)(void *), void *argument);

/* These route an event that the router has begun, or else put the record that stands for it. */
extern void unencodable_route_change(const Attempt *attempt, Relation relation,
									 CachedRelation *entry, const Change *change);

/* This one begins the event itself. */
extern void unencodable_route_message(const Attempt *attempt, Messages *messages,
									  const Message *message, MessageFate fate);

/*
 * For a snapshot, whose sink must first take back what the row has put. The first gives an error.
 */
extern const char *unencodable_try_row(const Attempt *attempt, CachedRelation *entry,
									   const Row *row);
extern void unencodable_put_row(const Attempt *attempt, Relation relation,
								const CachedRelation *entry, const Row *row, const char *error);

/*
 * Encodes an event that once could not be, under today's options and table definitions.
 */

/* Takes a record as in plugin/unencodable.h. Call in a transaction, and not while decoding. */
extern void replay_unencoded(const Capture *capture, uint32 epoch, const Record *unencoded,
							 RecordSink *sink);

#endif

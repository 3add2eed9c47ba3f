/*
 * unencodable.h
 *		Events that raise an error when they are encoded.
 */
#ifndef OUTBOX_CDC_PLUGIN_UNENCODABLE_H
#define OUTBOX_CDC_PLUGIN_UNENCODABLE_H

#include "encode/size_limit.h"
#include "plugin/messages.h"
#include "plugin/relation_cache.h"

/* Where an event is being routed to, and the transaction that it is part of. */
typedef struct Attempt
{
	Router *router;
	RecordSink *sink;
	TransactionId xid; /* these two are 0 for a snapshot */
	TimestampTz commit_time;
	TransactionId row_xid; /* as in an Interruption */
} Attempt;

/* What was being encoded when an error was raised. */
typedef struct Interruption
{
	EventPosition event;
	Oid table;			   /* invalid for a message */
	TransactionId row_xid; /* that wrote it, if it is the streamed row of an outbox table */
} Interruption;

/* Whether an error, such as a cancel or a lack of memory, says nothing about the work in hand. */
extern bool error_is_circumstantial(const ErrorData *error);

/*
 * For an error that interrupted an event. Returns whether the event is at fault, and if so gives
 * the error a message and a hint that quote no value.
 */
extern bool unencodable_takes_blame(ErrorData *error);

/*
 * Does the work in a subtransaction. Returns NULL if that succeeds, or the message of an error for
 * which the event is at fault. Other errors are raised, and given a router, so is any error that
 * comes while the router is not encoding.
 */
extern const char *unencodable_catch(const Router *router, void (*work)(void *), void *argument);

/* Routes a change that the router has begun. If that fails, the sink gets an unencoded record. */
extern void unencodable_route_change(const Attempt *attempt, Relation relation,
									 CachedRelation *entry, const Change *change);

/* The same for a logical message, except that this one begins the event itself. */
extern void unencodable_route_message(const Attempt *attempt, Messages *messages,
									  const Message *message, MessageKind kind);

/*
 * The same for a snapshot's row, in two steps, because the sink must take back what it has got of
 * the row in between. The first returns NULL, or the error to give to the second.
 */
extern const char *unencodable_try_row(const Attempt *attempt, CachedRelation *entry,
									   const Row *row);
extern void unencodable_enqueue_row(const Attempt *attempt, Relation relation,
									const CachedRelation *entry, const Row *row, const char *error);

/* Returns why the event of an unencoded record could not be encoded. */
extern const char *unencodable_error(const Record *unencoded);

/* The event of an unencoded record, as it would be reported had its error not been caught. */
extern Interruption unencodable_interruption(const Record *unencoded);

/*
 * Routes the event of an unencoded record again, under the present options and table definitions.
 * Call it in a transaction, and not while decoding.
 */
extern void unencodable_retry(const Capture *capture, uint32 epoch, const Record *unencoded,
							  RecordSink *sink);

#endif

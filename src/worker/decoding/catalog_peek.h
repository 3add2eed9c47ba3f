/*
 * catalog_peek.h
 *		Reads the catalog between WAL records, as a replay of the current record would see it.
 */
#ifndef OUTBOX_CDC_WORKER_DECODING_CATALOG_PEEK_H
#define OUTBOX_CDC_WORKER_DECODING_CATALOG_PEEK_H

#include "replication/logical.h"

#include "plugin/historic_cache.h"

/* What is known of the DDL of a transaction that has yet to commit. It starts as all zeros. */
typedef struct PendingDdl
{
	XLogRecPtr visible_before; /* the end of its last command that changed the catalog */
	bool is_partly_undone;	   /* a subtransaction that changed the catalog has aborted */
	HTAB *command_ids;		   /* of its catalog rows; or NULL */
	dlist_node *last_entered;  /* of the transaction's list of those */
} PendingDdl;

typedef enum PeekResult
{
	PEEK_DONE,
	PEEK_FAILED,
	PEEK_ABORTED, /* the writer of the current record has aborted since */
} PeekResult;

/* Runs in a transaction, which frees its memory. It must open none of the users' tables. */
typedef void (*CatalogReader)(void *argument);

/* Call for each RM_STANDBY_ID record. Returns whether it lists the running transactions. */
extern bool catalog_peek_note_standby_record(XLogReaderState *reader);

/* Whether the catalog can be read at the current record, and if so in which state it is. */
extern bool catalog_peek_is_possible(LogicalDecodingContext *decoding, CatalogVersion *version);

/* Shows what has been committed before the current record. */
extern void catalog_peek(LogicalDecodingContext *decoding, CatalogReader read, void *argument);

/* Shows also the DDL of the transaction that wrote the record. "memory" must outlive "ddl". */
extern PeekResult catalog_peek_pending(LogicalDecodingContext *decoding, ReorderBufferTXN *txn,
									   PendingDdl *ddl, MemoryContext memory, CatalogReader read,
									   void *argument);

/*
 * Makes WAL from before ALTER DATABASE ... SET TABLESPACE decodable, by giving the record's file
 * the present tablespace. Call it before anything else looks at the record.
 */
extern void catalog_peek_adapt_tablespace(LogicalDecodingContext *decoding);

#endif

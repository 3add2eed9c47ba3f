/*
 * ddl_watch.h
 *		Finds what the DDL of a decoded transaction does to captured tables.
 */
#ifndef OUTBOX_CDC_DDL_WATCH_H
#define OUTBOX_CDC_DDL_WATCH_H

#include "replication/reorderbuffer.h"
#include "replication/snapbuild.h"

#include "catalog/capture.h"
#include "route/side_topic.h"

typedef struct DdlWatch DdlWatch;

extern DdlWatch *ddl_watch_create(const Capture *capture, RecordSink *sink);

/*
 * Call before the transaction's first change, and before the caches are rewound to it. Returns
 * whether the transaction has DDL on any table. Only then may the functions below be called.
 */
extern bool ddl_watch_begin(DdlWatch *watch, ReorderBufferTXN *txn, SnapBuild *builder);

/* The table has had a change that is not published. */
extern void ddl_watch_note_unpublished(DdlWatch *watch, Oid table);

/* A row has gone into the table. If that is the new copy of another, the other is rewritten. */
extern void ddl_watch_note_rewrite(DdlWatch *watch, Oid table);

/*
 * Call before a change to "table" is published. If schema changes are wanted, and "published_as"
 * has other columns than were last announced, this counts the new ones as announced and returns the
 * change. Otherwise it returns NULL.
 */
extern SchemaChange *ddl_watch_note_published(DdlWatch *watch, Oid table, Oid published_as);

/* At the commit. Reports the problems that the DDL has caused, and returns the SchemaChanges. */
extern List *ddl_watch_end(DdlWatch *watch);

#endif

/*
 * plugin.h
 *		The output plugin, as seen by a process that hosts it.
 */
#ifndef OUTBOX_CDC_PLUGIN_PLUGIN_H
#define OUTBOX_CDC_PLUGIN_PLUGIN_H

#include "replication/logical.h"
#include "replication/origin.h"
#include "replication/reorderbuffer.h"

#include "catalog/capture.h"
#include "catalog/takeover.h"
#include "common/record.h"
#include "options/options.h"
#include "plugin/unencodable.h"

/*
 * Leaves out changes by their replication origin.
 */

typedef struct OriginFilter
{
	const FilterOptions *options;
	RepOriginId judged;
	bool judged_is_listed;
} OriginFilter;

/* NULL if there is none, or it has no name. */
extern char *origin_name(RepOriginId origin);

/* For each transaction, since an origin's id may be given to another. */
static inline void
origin_filter_forget(OriginFilter *filter)
{
	filter->judged = InvalidRepOriginId;
}

/* Ask at each change, since a transaction's first snapshot lacks an origin that it creates. */
extern bool origin_is_left_out(OriginFilter *filter, RepOriginId origin);

/* Outside a transaction an origin's name cannot be looked up, so any list leaves it out. */
extern bool origin_is_left_out_unnamed(const OriginFilter *filter, RepOriginId origin);

/*
 * Leaves out what a Debezium connector had sent of the transaction in which it stopped.
 */

typedef struct Handover
{
	const Takeover *takeover;
	int64 changes_at_lsn; /* so far */
} Handover;

/* Call it before the records of each change, whether or not the change has any. */
extern void handover_note_change(Handover *handover, RecordSink *sink, const ReorderBufferTXN *txn,
								 XLogRecPtr lsn, uint64 number);

/* Called before the records of a change, and may wait; then after them, with a NULL change. */
typedef void (*ChangeWatcher)(Relation table, const Change *change);

/*
 * Makes this process's decoding contexts use a capture and a sink instead of plugin options and
 * text output. The host must have pinned the encoders' settings.
 */
extern void plugin_host(const Capture *capture, RecordSink *sink, ChangeWatcher watcher);

/* After an error: whether an event was being encoded. */
extern bool plugin_interrupted_event(const LogicalDecodingContext *decoding,
									 Interruption *interruption);

#endif

/*
 * plugin.h
 *		The output plugin, as seen by a process that hosts it.
 */
#ifndef OUTBOX_CDC_PLUGIN_PLUGIN_H
#define OUTBOX_CDC_PLUGIN_PLUGIN_H

#include "replication/logical.h"

#include "catalog/capture.h"
#include "plugin/unencodable.h"

/* Called before the records of a change, when it may wait, and after them with a NULL change. */
typedef void (*ChangeWatcher)(Relation table, const Change *change);

/*
 * Makes this process's decoding contexts use a capture and a sink, instead of plugin options and
 * text output. The host must have pinned the encoders' settings.
 */
extern void plugin_host(const Capture *capture, RecordSink *sink, ChangeWatcher watcher);

/* After an error, returns whether an event was being encoded, and if so which. */
extern bool plugin_interrupted_event(const LogicalDecodingContext *decoding,
									 Interruption *interruption);

#endif

/*
 * replay.h
 *		Encodes an event that once could not be, under today's options and table definitions.
 */
#ifndef OUTBOX_CDC_REPLAY_H
#define OUTBOX_CDC_REPLAY_H

#include "catalog/capture.h"
#include "common/record.h"

/* Takes a record as in plugin/unencodable.h. Call in a transaction, and not while decoding. */
extern void replay_unencoded(const Capture *capture, uint32 epoch, const Record *unencoded,
							 RecordSink *sink);

#endif

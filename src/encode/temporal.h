/*
 * temporal.h
 *		The mappings of dates, times and intervals.
 */
#ifndef OUTBOX_CDC_ENCODE_TEMPORAL_H
#define OUTBOX_CDC_ENCODE_TEMPORAL_H

#include "encode/writer.h"

/* Returns NULL for any other type. */
extern const TypeMapping *temporal_mapping(Oid type, int32 typmod, const ValueOptions *options);

#endif

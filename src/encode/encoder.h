/*
 * encoder.h
 *		What routing needs for a column: an encoder, prepared once, that writes its values as JSON.
 */
#ifndef OUTBOX_CDC_ENCODE_ENCODER_H
#define OUTBOX_CDC_ENCODE_ENCODER_H

#include "encode/size_limit.h"
#include "encode/writer.h"

/*
 * Prepares a column's encoder in CurrentMemoryContext, with its own copy of the options. It follows
 * later changes to enums and composite types by itself, so it must be used inside a transaction. It
 * is freed by resetting or deleting that context.
 */
extern ValueEncoder *encoder_create(Oid type, int32 typmod, bool nullable,
									const EncodeOptions *options);

/* Returns the schema as of now, without a default. The watch, if any, learns when that is stale. */
extern LogicalSchema *encoder_describe(ValueEncoder *encoder, TypeWatch *watch);

/*
 * Appends a value that is neither null nor an on-disk TOAST pointer. What it allocates is left in
 * CurrentMemoryContext, which the caller resets after each row.
 */
static inline void
encoder_write_json(ValueEncoder *encoder, Datum value, StringInfo out)
{
	if (encoder->is_varlena)
		size_limit_check_stored(value);
	encoder->write_json(encoder, value, out);
}

#endif

/*
 * size_limit.h
 *		Stops encoding a value that could only make a record that Kafka would reject.
 */
#ifndef OUTBOX_CDC_ENCODE_SIZE_LIMIT_H
#define OUTBOX_CDC_ENCODE_SIZE_LIMIT_H

#include "access/detoast.h"
#include "utils/jsonb.h"

#include "compat.h"
#include "options/options.h"

/* pg_dump writes a dead letter's bytes in hexadecimal, and could not dump a much larger one. */
#define DEAD_LETTER_MAX_SIZE (256 * 1024 * 1024)

/* The most bytes that one text may have on its way to a record. */
extern uint64 encode_size_limit;

/* Returns what that limit is where records have at most this size. */
extern uint64 size_limit_for(int largest_record);

/* Sets the limit in a worker or a reader. Elsewhere it is that of the largest possible record. */
extern void size_limit_set_for_process(const Options *options);

extern void size_limit_refuse(void) pg_attribute_cold;

static inline void
size_limit_check(uint64 size)
{
	if (unlikely(size > encode_size_limit))
		size_limit_refuse();
}

/* Checks what a value of variable length would come to if it were decompressed. */
static inline void
size_limit_check_stored(Datum value)
{
	if (unlikely(VARATT_IS_COMPRESSED(DatumGetPointer(value)) ||
				 VARATT_IS_EXTERNAL(DatumGetPointer(value))))
		size_limit_check(toast_raw_datum_size(value));
}

/*
 * If one element of an array or of a jsonb value writes this many bytes, the others may be as
 * large. The whole value is then estimated before any more of it is written.
 */
#define SWOLLEN_SIZE 16000

/*
 * These return about the least size that PostgreSQL's text for a value can have, without building
 * all of that text. Both stop counting once they are past "enough". The first may return 0 for a
 * value whose text cannot get that far.
 */
extern uint64 least_text_size(Oid type, Datum value, uint64 enough);
extern uint64 least_jsonb_text_size(const JsonbContainer *container, uint64 enough);

#endif

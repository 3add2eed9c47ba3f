/*
 * scalars.h
 *		The mappings of booleans, integers, strings, UUIDs, bytes, bits and enums.
 */
#ifndef OUTBOX_CDC_ENCODE_SCALARS_H
#define OUTBOX_CDC_ENCODE_SCALARS_H

#include "encode/writer.h"

/* Returns NULL for any other type, and for a bit string. */
extern const TypeMapping *scalar_mapping(Oid type);

/* Debezium's form of a bit string. The lossless one is its text. */
extern const TypeMapping *scalar_bits_mapping(int32 typmod);

/* Any type's text form: as a string, and as the bytes that Debezium has for an unknown type. */
extern const TypeMapping text_form_mapping;
extern const TypeMapping unknown_type_mapping;

extern JsonWriter scalar_write_text_form;
extern JsonWriter scalar_write_uuid;

#endif

/*
 * type_mapping.h
 *		Which form each PostgreSQL type has under the options.
 */
#ifndef OUTBOX_CDC_ENCODE_TYPE_MAPPING_H
#define OUTBOX_CDC_ENCODE_TYPE_MAPPING_H

#include "encode/writer.h"

/*
 * Returns the mapping of a type that is not a domain. Returns NULL for an array, and for a
 * composite type that is to be a struct: their encoders are made of others, which is encoder.c's
 * job.
 */
extern const TypeMapping *mapping_choose(Oid type, int32 typmod, const ValueOptions *options);

/* Whether an array's elements count as of an unknown type, whatever mapping their type has. */
extern bool mapping_hides_elements(Oid element_type, const ValueOptions *options);

/* Whether the schema of an array's elements is optional. */
extern bool mapping_allows_null_elements(Oid element_type, const ValueOptions *options);

/* Whether events have a column of this type at all. An encoder can be made for any type. */
extern bool mapping_includes_type(Oid type, const ValueOptions *options);

#endif

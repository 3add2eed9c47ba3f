/*
 * extension_types.h
 *		The types of other extensions that Debezium knows.
 */
#ifndef OUTBOX_CDC_ENCODE_EXTENSION_TYPES_H
#define OUTBOX_CDC_ENCODE_EXTENSION_TYPES_H

#include "encode/writer.h"

typedef enum ExtensionType
{
	NO_EXTENSION_TYPE,
	EXTENSION_CITEXT,
	EXTENSION_GEOGRAPHY,
	EXTENSION_GEOMETRY,
	EXTENSION_HALFVEC,
	EXTENSION_HSTORE,
	EXTENSION_ISBN,
	EXTENSION_LTREE,
	EXTENSION_SPARSEVEC,
	EXTENSION_VECTOR,
} ExtensionType;

extern ExtensionType extension_type_identify(Oid type);

/* Returns Debezium's mapping, or NULL for NO_EXTENSION_TYPE. */
extern const TypeMapping *extension_type_mapping(ExtensionType type, const ValueOptions *options);

#endif

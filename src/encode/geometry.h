/*
 * geometry.h
 *		Debezium's mappings of the geometric types and PostGIS's. Their lossless form is their text.
 */
#ifndef OUTBOX_CDC_ENCODE_GEOMETRY_H
#define OUTBOX_CDC_ENCODE_GEOMETRY_H

#include "encode/writer.h"

/* Returns NULL unless the type is one of the built-in geometric types. */
extern const TypeMapping *geometry_mapping(Oid type);

extern const TypeMapping *postgis_mapping(bool is_geography);

#endif

/*
 * avro_reader.h
 *		Turns Avro in Confluent's wire format back into JSON.
 */
#ifndef OUTBOX_CDC_COMPARE_AVRO_READER_H
#define OUTBOX_CDC_COMPARE_AVRO_READER_H

#include "common/record.h"
#include "encode/schema.h"

/* Reads the keys, or the values, of one topic. */
typedef struct AvroReader AvroReader;

/*
 * A field gets the name that it has in "model", where Avro's rules had changed that. The model may
 * be NULL, and is not kept. The reader lives in CurrentMemoryContext.
 */
extern AvroReader *avro_reader_create(const LogicalSchema *model);

/* The same, for a reader that leaves out nothing of an envelope. */
extern AvroReader *avro_reader_create_whole(const LogicalSchema *model);

/* Returns the id of the schema that the bytes claim to have, or -1. */
extern int32 avro_schema_id(Bytes bytes);

/*
 * Returns JSON that is valid until the next call, or null if the bytes do not fit their schema. If
 * that is NULL, the registry is asked for it. Of an envelope, the JSON has only "after", "op" and
 * the names in "source".
 */
extern Bytes avro_reader_read(AvroReader *reader, Bytes bytes, const RecordSchema *schema);

#endif

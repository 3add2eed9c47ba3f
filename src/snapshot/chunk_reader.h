/*
 * chunk_reader.h
 *		Reads one chunk of a leaf table's rows.
 */
#ifndef OUTBOX_CDC_SNAPSHOT_CHUNK_READER_H
#define OUTBOX_CDC_SNAPSHOT_CHUNK_READER_H

#include "snapshot/chunk_writer.h"

extern bool chunk_reader_read(const ChunkSource *from, ReaderRequest *asked, ReaderReply *answer);
extern bool chunk_reader_copy_ahead(void);
extern void chunk_reader_end(void);
extern void chunk_reader_abort(void);

#endif

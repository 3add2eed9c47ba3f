/*
 * buffer.h
 *		The buffers in which keys and values are put together, and the schema around them.
 */
#ifndef OUTBOX_CDC_FORMAT_BUFFER_H
#define OUTBOX_CDC_FORMAT_BUFFER_H

#include "utils/memutils.h"

#include "encode/json.h"
#include "route/column.h"

/* A buffer that one large row has grown past this is given back. */
#define BUFFER_KEEP_LIMIT (1024 * 1024)

static inline void
buffer_trim(StringInfo buffer)
{
	if (unlikely(buffer->maxlen > BUFFER_KEEP_LIMIT))
	{
		MemoryContext previous = MemoryContextSwitchTo(GetMemoryChunkContext(buffer->data));

		pfree(buffer->data);
		initStringInfo(buffer);
		MemoryContextSwitchTo(previous);
	}
}

/* {"schema":...,"payload": */
static inline Bytes
wrapper_for(const LogicalSchema *schema)
{
	StringInfoData wrapper;

	initStringInfo(&wrapper);
	connect_begin_wrapper(schema, &wrapper);
	return bytes_from_buffer(&wrapper);
}

/* A null wrapper adds nothing. */
static inline void
wrapper_open(Bytes wrapper, StringInfo out)
{
	if (wrapper.data != NULL)
		json_write_raw(out, wrapper.data, wrapper.length);
}

static inline void
wrapper_close(Bytes wrapper, StringInfo out)
{
	if (wrapper.data != NULL)
		json_write_char(out, '}');
}

#endif

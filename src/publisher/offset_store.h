/*
 * offset_store.h
 *		The pipeline's record in its offset topic.
 */
#ifndef PUBLISHER_OFFSET_STORE_H
#define PUBLISHER_OFFSET_STORE_H

#include "publisher/channel.h"

/* These act on FRAME_READ_OFFSET, FRAME_FENCE and FRAME_WRITE_OFFSET. */
extern void offset_store_read(const Frame *frame);
extern void offset_store_take_over(void);
extern void offset_store_write(const Frame *frame);

#endif

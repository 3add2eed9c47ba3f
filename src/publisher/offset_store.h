/*
 * offset_store.h
 *		Finds and stores the pipeline's offset.
 */
#ifndef PUBLISHER_OFFSET_STORE_H
#define PUBLISHER_OFFSET_STORE_H

#include "publisher/channel.h"

extern void offset_store_read(const Frame *frame);
extern void offset_store_fence(void);
extern void offset_store_write(const Frame *frame);

#endif

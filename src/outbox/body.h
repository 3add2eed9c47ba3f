/*
 * body.h
 *		The key and the value of an outbox event.
 */
#ifndef OUTBOX_CDC_OUTBOX_BODY_H
#define OUTBOX_CDC_OUTBOX_BODY_H

#include "outbox/shape.h"

/* These fill in the record from CurrentMemoryContext, or from the row. */
extern void outbox_build_key(const OutboxShape *shape, const Row *row, Record *record);
extern void outbox_build_value(const OutboxShape *shape, const Row *row, Bytes route,
							   Record *record);

#endif

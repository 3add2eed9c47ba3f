/*
 * headers.h
 *		The headers of an outbox event.
 */
#ifndef OUTBOX_CDC_OUTBOX_HEADERS_H
#define OUTBOX_CDC_OUTBOX_HEADERS_H

#include "outbox/shape.h"

#define MOST_OWN_HEADERS 64

/*
 * Leaves room for the event id. A member of the headers column never displaces a header that
 * consumers rely on; returns the name of one that was left out for that, or NULL.
 */
extern const char *outbox_add_headers(const OutboxShape *shape, const char *source, const Row *row,
									  Record *record);

#endif

/*
 * relation_route.h
 *		Takes a change or a row of a cached relation through its filter and masks to the router.
 */
#ifndef OUTBOX_CDC_RELATION_ROUTE_H
#define OUTBOX_CDC_RELATION_ROUTE_H

#include "plugin/relation_cache.h"
#include "plugin/router.h"

/* Both replace the masked values in the row of an outbox. The second has no filter. */
extern void relation_route(const CachedRelation *entry, Router *router, Change change);
extern void relation_route_snapshot(const CachedRelation *entry, Router *router, const Row *row);

#endif

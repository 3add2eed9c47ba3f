/*
 * origin_filter.h
 *		Leaves out changes by their replication origin.
 */
#ifndef OUTBOX_CDC_ORIGIN_FILTER_H
#define OUTBOX_CDC_ORIGIN_FILTER_H

#include "replication/origin.h"

#include "options/options.h"

typedef struct OriginFilter
{
	const FilterOptions *options;
	RepOriginId judged;
	bool judged_is_listed;
} OriginFilter;

/* NULL if there is none, or it has no name. */
extern char *origin_name(RepOriginId origin);

/* For each transaction, since an origin's id may be given to another. */
static inline void
origin_filter_forget(OriginFilter *filter)
{
	filter->judged = InvalidRepOriginId;
}

/* Ask at each change, since a transaction's first snapshot lacks an origin that it creates. */
extern bool origin_is_left_out(OriginFilter *filter, RepOriginId origin);

/* Outside a transaction an origin's name cannot be looked up, so any list leaves it out. */
extern bool origin_is_left_out_unnamed(const OriginFilter *filter, RepOriginId origin);

#endif

/*
 * origin_filter.c
 *		Leaves out changes by their replication origin.
 */
#include "postgres.h"

#include "options/name_list.h"
#include "plugin/origin_filter.h"

char *
origin_name(RepOriginId origin)
{
	char *name;

	if (origin == InvalidRepOriginId || origin == DoNotReplicateId)
		return NULL;
	return replorigin_by_oid(origin, true, &name) ? name : NULL;
}

bool
origin_is_left_out_unnamed(const OriginFilter *filter, RepOriginId origin)
{
	return origin != InvalidRepOriginId && filters_origins(filter->options);
}

bool
origin_is_left_out(OriginFilter *filter, RepOriginId origin)
{
	const char *name;

	if (likely(!origin_is_left_out_unnamed(filter, origin)))
		return false;
	if (filter->options->origin == ORIGIN_NONE)
		return true;
	if (origin != filter->judged)
	{
		if ((name = origin_name(origin)) == NULL)
			return false;
		filter->judged = origin;
		filter->judged_is_listed = name_is_listed(filter->options->excluded_origins, name);
	}
	return filter->judged_is_listed;
}

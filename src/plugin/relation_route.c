/*
 * relation_route.c
 *		Takes a change or a row of a cached relation through its filter and masks to the router.
 */
#include "postgres.h"

#include "plugin/relation_route.h"

static void
mask_outbox_row(const CachedRelation *entry, const Row *row)
{
	for (int i = 0; entry->outbox_masks != NULL && i < entry->column_count; i++)
		if (entry->outbox_masks[i] != NULL && !row->nulls[i])
			row->values[i] = column_mask_apply(entry->outbox_masks[i], row->values[i]);
}

static void
refuse_outbox_update(const CachedRelation *entry)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errreason(REASON_EVENT_BLOCKED),
			errmsg("a row of outbox table %s was updated", qualified_table_name(entry->relid)),
			errhint("To pass over all updates, set table.op.invalid.behavior to warn."));
}

void
relation_route(const CachedRelation *entry, Router *router, Change change)
{
	if (entry->outbox != NULL && change.operation != OPERATION_INSERT)
		refuse_outbox_update(entry);
	if (entry->row_filter != NULL && (!row_filter_apply(entry->row_filter, &change)))
		return;
	if (entry->outbox == NULL)
		router_route(router, entry->table, &change);
	else
	{
		mask_outbox_row(entry, change.new_row);
		router_route_outbox(router, entry->outbox, change.new_row);
	}
}

void
relation_route_snapshot(const CachedRelation *entry, Router *router, const Row *row)
{
	mask_outbox_row(entry, row);
	if (entry->outbox != NULL)
		router_route_outbox(router, entry->outbox, row);
	else
		router_route_snapshot(router, entry->table, row);
}

/*
 * lost_row.h
 *		The old row for the delete of a key whose row is gone.
 */
#ifndef OUTBOX_CDC_ROUTE_LOST_ROW_H
#define OUTBOX_CDC_ROUTE_LOST_ROW_H

#include "route/table.h"

/*
 * Returns the JSON of an old row that has only the members of a key, as under the default replica
 * identity. The key is a valid JSON object without a wrapper. The result is null if the key is, or
 * if a column that cannot be null would have to be.
 */
extern Bytes lost_row_json(const RoutedTable *table, Bytes key_json);

#endif

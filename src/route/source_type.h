/*
 * source_type.h
 *		The schema parameters by which a sink learns a column's PostgreSQL type.
 */
#ifndef OUTBOX_CDC_SOURCE_TYPE_H
#define OUTBOX_CDC_SOURCE_TYPE_H

#include "route/column.h"

/*
 * A list of SchemaParameter, or NIL unless the options ask for this column's. The default is the
 * expression's node tree, or NULL.
 */
extern List *source_type_parameters(const ColumnSource *source, Form_pg_attribute column,
									const char *stored_default);

#endif

/*
 * column_mask.h
 *		Replaces a value with asterisks, its hash or its beginning.
 */
#ifndef OUTBOX_CDC_COLUMN_MASK_H
#define OUTBOX_CDC_COLUMN_MASK_H

#include "catalog/pg_attribute.h"

#include "encode/schema.h"
#include "options/mask_rule.h"

typedef struct ColumnMask
{
	const MaskRule *rule;
	bool is_binary;
	bool counts_as_java; /* a character above U+FFFF is two */
	int longest;		 /* a hash is cut to fit the column */

	/* Unless it is 0, this stands for every value, even one that is null or unknown. */
	Datum constant;
} ColumnMask;

extern bool column_type_can_be_masked(Oid type);

/* NULL if the column's type does not suit the rule. */
extern ColumnMask *column_mask_create(const MaskRule *rule, Form_pg_attribute column,
									  bool counts_as_java);

/* Takes a value that is neither null nor an on-disk TOAST pointer, and gives one of its type. */
extern Datum column_mask_apply(const ColumnMask *mask, Datum value);

extern void column_mask_describe(const ColumnMask *mask, LogicalSchema *schema);

#endif

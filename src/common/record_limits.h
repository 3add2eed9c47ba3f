/*
 * record_limits.h
 *		The sizes of record that tables' topics have been found to take.
 */
#ifndef OUTBOX_CDC_COMMON_RECORD_LIMITS_H
#define OUTBOX_CDC_COMMON_RECORD_LIMITS_H

#define MOST_RECORD_LIMITS 16

/* All zeros is a value with no limits. It has a fixed size, to fit in shared memory. */
typedef struct RecordLimits
{
	int count;
	Oid tables[MOST_RECORD_LIMITS];
	int sizes[MOST_RECORD_LIMITS];
	int others; /* for the tables that found no room above, and so for all the rest; or 0 */
} RecordLimits;

static inline int
record_limit_of(const RecordLimits *limits, Oid table)
{
	for (int i = 0; i < limits->count; i++)
		if (limits->tables[i] == table)
			return limits->sizes[i];
	return limits->others > 0 ? limits->others : PG_INT32_MAX;
}

/* Returns false, and does nothing, if the table's limit is that low already. */
static inline bool
record_limit_lower(RecordLimits *limits, Oid table, int size)
{
	int i = 0;

	if (size <= 0 || size >= record_limit_of(limits, table))
		return false;
	while (i < limits->count && limits->tables[i] != table)
		i++;
	if (i == MOST_RECORD_LIMITS)
		limits->others = size;
	else
	{
		limits->tables[i] = table;
		limits->sizes[i] = size;
		limits->count = Max(limits->count, i + 1);
	}
	return true;
}

#endif

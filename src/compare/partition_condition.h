/*
 * partition_condition.h
 *		Writes a partition's bounds as SQL that can be evaluated once the partition is gone.
 */
#ifndef OUTBOX_CDC_COMPARE_PARTITION_CONDITION_H
#define OUTBOX_CDC_COMPARE_PARTITION_CONDITION_H

#include "catalog/expired_partitions.h"

/*
 * Fills in the condition and its columns. It waits only for the parents of the tables in the sorted
 * list, which the caller's statement must be about to lock, and keeps no lock.
 */
extern void partition_condition_describe(ExpiredPartition *entry, List *affected);

/* Fills in a condition for the rows that fit none of the partitions that the table has now. */
extern void partition_condition_describe_gaps(ExpiredPartition *entry);

#endif

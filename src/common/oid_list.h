/*
 * oid_list.h
 *		Searching sorted lists of OIDs.
 *
 * Such a list may be as long as there are tables, so the linear searches of pg_list.h would make
 * its users quadratic.
 */
#ifndef OUTBOX_CDC_COMMON_OID_LIST_H
#define OUTBOX_CDC_COMMON_OID_LIST_H

#include "nodes/pg_list.h"

/* The index of the first member of a sorted list that is not less than the OID. */
static inline int
sorted_oids_search(const List *sorted, Oid oid)
{
	int low = 0;
	int high = list_length(sorted);

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (list_nth_oid(sorted, middle) < oid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static inline bool
sorted_oids_have(const List *sorted, Oid oid)
{
	int index = sorted_oids_search(sorted, oid);

	return index < list_length(sorted) && list_nth_oid(sorted, index) == oid;
}

/* A sorted copy of the list. */
static inline List *
sorted_oids(const List *oids)
{
	List *sorted = list_copy(oids);

	list_sort(sorted, list_oid_cmp);
	return sorted;
}

/* As list_difference_oid(), which is quadratic. */
static inline List *
oids_except(const List *oids, const List *others)
{
	List *sorted = sorted_oids(others);
	List *rest = NIL;

	for (int i = 0; i < list_length(oids); i++)
		if (!sorted_oids_have(sorted, list_nth_oid(oids, i)))
			rest = lappend_oid(rest, list_nth_oid(oids, i));
	list_free(sorted);
	return rest;
}

#endif

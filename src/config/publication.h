/*
 * publication.h
 *		Which tables a publication covers, under whatever catalog snapshot is in force.
 */
#ifndef OUTBOX_CDC_PUBLICATION_H
#define OUTBOX_CDC_PUBLICATION_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

typedef struct TableSelection
{
	Oid publication;
	bool all_tables;
	int operations; /* the OPERATION_* bits that the publication publishes */

	/* A frozen selection answers from these lists rather than from the catalog. */
	bool frozen;
	List *tables;
	List *schemas;
} TableSelection;

typedef struct Coverage
{
	Oid topmost;   /* the table or its highest covered ancestor; invalid if neither is covered */
	bool filtered; /* a row filter or a column list applies */
} Coverage;

/* NULL if there is no such publication. */
extern TableSelection *publication_lookup(const char *name);

/* As publication_lookup(), frozen. Raises an error if it is missing or has a filter. */
extern TableSelection *publication_freeze(const char *name);

/* False for PostgreSQL's tables and our own, whatever a publication says. */
extern bool table_can_be_captured(Relation table);

/* A partition's, nearest first; NIL for any other table. */
extern List *table_ancestors(Oid table);

extern Coverage publication_coverage(const TableSelection *selection, Oid table, List *ancestors);

/* The tables that it covers, leaving out partitions of those. Takes no lock. */
extern List *publication_tables(const TableSelection *selection);

extern void publication_refuse_missing(const char *name) pg_attribute_cold;
extern void publication_refuse_filter(const char *name, Oid table) pg_attribute_cold;

/* A table's name with its schema, quoted as SQL needs. */
extern char *qualified_table_name(Oid table);

#endif

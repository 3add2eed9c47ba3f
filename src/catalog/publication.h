/*
 * publication.h
 *		Which tables a publication covers, under whatever catalog snapshot is in force.
 */
#ifndef OUTBOX_CDC_CATALOG_PUBLICATION_H
#define OUTBOX_CDC_CATALOG_PUBLICATION_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

#include "options/routing_options.h"

/* What a publication holds back of one table. */
typedef struct PublicationFilter
{
	Oid table;
	const char *rows; /* the expression's node tree, or NULL */
	List *columns;	  /* their numbers; NIL for all */
} PublicationFilter;

typedef struct TableSelection
{
	Oid publication;
	bool all_tables;
	bool filters_via_root;
	int operations; /* the OPERATION_* bits that the publication publishes */

	/* A frozen selection answers from these sorted lists rather than from the catalog. */
	bool frozen;
	List *tables;
	List *schemas;
	List *filtered;
	List *filters; /* of those tables */

	/*
	 * Unless NULL, the include lists add to the publication or else narrow it, and the exclude
	 * lists take from it. Neither affects an outbox.
	 */
	const FilterOptions *names;
	bool names_add;
	List *outboxes;		 /* sorted */
	List *hidden_tables; /* of Match: left out as if an exclude list had them */
} TableSelection;

typedef struct Coverage
{
	Oid topmost; /* the table or its highest covered ancestor; invalid if neither is covered */
	const PublicationFilter *filter; /* or NULL */
} Coverage;

/* NULL if there is no such publication. */
extern TableSelection *publication_lookup(const char *name);

/* The same, but raises an error if there is none. */
extern TableSelection *publication_get(const char *name);

/* Makes it answer the same under any catalog snapshot. */
extern TableSelection *publication_freeze(TableSelection *selection);

/* False for PostgreSQL's tables and our own, whatever a publication says. */
extern bool table_can_be_captured(Relation table);

/* With AccessShareLock. NULL if it is gone, or that would mean waiting. Not while decoding. */
extern Relation table_open_without_waiting(Oid table);

/* A partition's, nearest first; NIL for any other table. */
extern List *table_ancestors(Oid table);

/* The table itself, or the partitions that hold its rows, in OID order. Takes no lock. */
extern List *table_parts(Oid table);

/* Whether it is FOR ALL TABLES, or FOR TABLES IN SCHEMA of this table. */
extern bool publication_has_schema_of(const TableSelection *selection, Oid table);

extern Coverage publication_coverage(const TableSelection *selection, Oid table, List *ancestors);

/* The tables that it covers, in OID order and without partitions of those. Takes no lock. */
extern List *publication_tables(const TableSelection *selection);

/* As table_parts() for one of those, less the partitions that a list of names leaves out. */
extern List *publication_parts(const TableSelection *selection, Oid table);

extern void publication_refuse_missing(const char *name) pg_attribute_cold;

/* A table's name with its schema, quoted as SQL needs. */
extern char *qualified_table_name(Oid table);

#endif

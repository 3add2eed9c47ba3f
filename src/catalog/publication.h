/*
 * publication.h
 *		Which tables a publication covers, under whatever catalog snapshot is in force.
 */
#ifndef OUTBOX_CDC_CATALOG_PUBLICATION_H
#define OUTBOX_CDC_CATALOG_PUBLICATION_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

#include "options/option_table.h"

/* What a publication holds back of one table. */
typedef struct PublicationFilter
{
	Oid table;
	const char *rows; /* the expression's node tree, or NULL */
	List *columns;	  /* their numbers; NIL for all */
} PublicationFilter;

/* A publication, and the options that add tables to it or take tables from it. */
typedef struct TableSelection
{
	Oid publication;
	bool is_own;			/* the pipeline has made the publication */
	bool includes_children; /* tables that inherit go with their parents */
	bool all_tables;
	bool filters_via_root;
	int operations; /* the OPERATION_* bits that the publication publishes */

	/* If valid, it covers only this role's tables, and those in the sorted list. */
	Oid owner;
	List *given_tables;

	/* A frozen selection answers from these sorted lists rather than from the catalog. */
	bool frozen;
	List *tables;
	List *schemas;
	List *filtered;
	List *filters; /* of those tables */

	/*
	 * The include and exclude lists, or NULL. The include lists add to the pipeline's own
	 * publication, and narrow any other. The exclude lists take from it. Neither kind affects an
	 * outbox.
	 */
	const FilterOptions *names;
	List *outboxes;		 /* sorted */
	List *hidden_tables; /* of HiddenMatch: left out as if an exclude list had them */

	/* Sorted. These count as listed in WAL from when only an include list captured them. */
	List *listed_later;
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

/*
 * Copies the publication's members into the selection, so that it gives the same answers under any
 * catalog snapshot. Returns its argument.
 */
extern TableSelection *publication_freeze(TableSelection *selection);

/* False for PostgreSQL's tables and our own, whatever a publication says. */
extern bool table_can_be_captured(Relation table);
extern bool table_oid_can_be_captured(Oid table);

/*
 * Opens a table with AccessShareLock. Returns NULL if it is gone, or if the lock is not free. It
 * must not be called while decoding.
 */
extern Relation table_open_without_waiting(Oid table);

/*
 * The tables that a table is a partition of or inherits from. Each precedes its own ancestors, and
 * the line through the first parent comes last. For an ordinary table this costs one index scan.
 */
extern List *table_ancestors(Oid table);

/* The same, but NIL for a table that inherits if these options keep such tables apart. */
extern List *table_ancestors_under(const Options *options, Oid table);

/* For messages about a table that has ancestors: "partition" or "child". */
extern const char *table_descendant_kind(Oid table);

/* The table, and then all tables below it but the temporary ones. Only those below are locked. */
extern List *table_with_descendants(Oid table, LOCKMODE lock);

/*
 * Those of them that hold rows, in OID order: ordinary tables, even if they have children. Takes no
 * lock.
 */
extern List *table_leaves(Oid table);

/* Whether the table exists and has this very owner. An invalid role stands for any. */
extern bool table_belongs_to(Oid table, Oid role);

/* Whether it is FOR ALL TABLES, or FOR TABLES IN SCHEMA of this table. */
extern bool publication_has_schema_of(const TableSelection *selection, Oid table);

/* Whether and how the selection covers a table. "ancestors" comes from table_ancestors(). */
extern Coverage publication_coverage(const TableSelection *selection, Oid table, List *ancestors);

/* Coverage.topmost alone. */
extern Oid publication_topmost(const TableSelection *selection, Oid table);

/* The tables that it covers, in OID order and without those that go with them. Takes no lock. */
extern List *publication_tables(const TableSelection *selection);

/* Its two steps: a list with perhaps others and duplicates too, and the choice, which sorts that.
 */
extern List *publication_candidates(const TableSelection *selection);
extern List *publication_tables_among(const TableSelection *selection, List *tables);

/* As table_leaves() for a covered table, less those that are left out or captured apart from it. */
extern List *publication_leaves(const TableSelection *selection, Oid table);

/* Raises the error of REASON_PUBLICATION_MISSING. */
extern void publication_refuse_missing(const char *name) pg_attribute_cold;

/* A table's name with its schema, quoted as SQL needs. */
extern char *qualified_table_name(Oid table);

#endif

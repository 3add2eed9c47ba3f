/*
 * hidden.h
 *		What a pipeline remembers having hidden: the rows of outbox_cdc.hidden.
 */
#ifndef OUTBOX_CDC_CATALOG_HIDDEN_H
#define OUTBOX_CDC_CATALOG_HIDDEN_H

#include "access/attnum.h"

#include "catalog/pipeline.h"

#define EXCLUDE_COLUMNS_OPTION "column.exclude.list"
#define INCLUDE_COLUMNS_OPTION "column.include.list"
#define EXCLUDE_TABLES_OPTION "table.exclude.list"

/*
 * A column or a table that an option has matched. The match keeps it hidden after a rename or a
 * change of options.
 *
 * A match by number has the table's OID. It holds for that table under any name, both for the
 * column with that number and for any column with that name. A match by name holds for any table
 * and column that have the names. Numbers mean nothing in another database, so only matches by name
 * are dumped.
 */
typedef struct HiddenMatch
{
	int64 id;			/* later matches have greater ones */
	const char *option; /* its whole name, which holds a mask's parameters */
	const char *table_name;
	const char *column_name; /* NULL if the whole table is left out */
	Oid table;				 /* invalid in a match by name */
	AttrNumber column;		 /* 0 if the table no longer had the column */
	bool in_keys;			 /* a hash that was made while keys were not spared */
} HiddenMatch;

/*
 * Why a match was stored, which decides from where on it applies. Options apply to every change
 * that is not delivered yet, and so do matches with the first two causes. A match that DDL brought
 * about applies only from that DDL on, however far behind the pipeline is.
 */
typedef enum MatchCause
{
	MATCH_FOUND, /* it held already, before a call or DDL that might have ended it */
	MATCH_BY_CALL,
	MATCH_BY_DDL,
} MatchCause;

typedef struct Hidden Hidden;

/* Whether the pipeline has a match that is not lifted. */
extern bool hidden_has_any(const Pipeline *pipeline);

/* Reads nothing yet. Each look-up runs SQL until hidden_prepare_decoding() is called. */
extern Hidden *hidden_for_pipeline(const Pipeline *pipeline);

/* For the plugin on its own, which remembers for as long as CurrentMemoryContext lasts. */
extern Hidden *hidden_for_session(void);

/*
 * Loads the matches, before decoding begins. Later look-ups run no SQL, and are safe in decoding.
 */
extern void hidden_prepare_decoding(Hidden *hidden);

/* The matches of columns that have the table's number or this name, oldest first. */
extern List *hidden_columns(Hidden *hidden, Oid table, const char *table_name);

/* CatalogRows of table_name, column_name and option, in that order. An option may hold a salt. */
extern List *hidden_list(const Pipeline *pipeline);

/* Every name of a column that a pipeline remembers, both bare and with its table's. */
extern List *hidden_column_names(const Pipeline *pipeline);

/* The matches of whole tables, and whether such a list has one for a table. */
extern List *hidden_tables(Hidden *hidden);
extern bool hidden_tables_include(List *matches, Oid table);

/* Stores a list of HiddenMatch, in the catalog or, for the plugin on its own, in memory. */
extern void hidden_add(Hidden *hidden, List *matches, MatchCause cause);

/*
 * Lifts the matches of one column or, if column_name is NULL, those that leave out the whole table.
 * Returns a description of each, with no salt. The caller must just have stored the matches of the
 * table's other columns.
 */
extern List *hidden_lift(const Pipeline *pipeline, Oid table, const char *column_name);

/* Deletes lifted matches, and the numbers of dropped tables, once the slot has passed them. */
extern void hidden_forget_leftovers(void);

/* Whether a call has hidden more of a dead letter's table since the dead letter was stored. */
extern bool hidden_since_dead_letter(const Pipeline *pipeline, const char *event_id);

/* For list_sort(): the oldest match comes first. */
extern int hidden_match_compare(const ListCell *a, const ListCell *b);

#endif

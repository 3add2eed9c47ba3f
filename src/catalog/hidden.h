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
 * A match by number holds for one table under any name, and there for the column with that number
 * and for any column with that name. A match by name holds for any table and column that have the
 * names. Numbers mean nothing in another database, so only matches by name are dumped.
 */
typedef struct Match
{
	int64 id;			/* later matches have greater ones */
	const char *option; /* its whole name, which holds a mask's parameters */
	const char *table_name;
	const char *column_name; /* NULL if the whole table is left out */
	Oid table;				 /* invalid in a match by name */
	AttrNumber column;		 /* 0 if the table no longer had the column */
	bool in_keys;			 /* a hash that was made while keys were not spared */
} Match;

/*
 * Options apply to every change that is not delivered yet, and so do the first two of these. What
 * DDL brings about applies from that DDL on, however far behind the pipeline is.
 */
typedef enum MatchCause
{
	MATCH_FOUND, /* before a call or DDL that might have ended it */
	MATCH_BY_CALL,
	MATCH_BY_DDL,
} MatchCause;

typedef struct Hidden Hidden;

extern bool hidden_has_any(const Pipeline *pipeline);
extern Hidden *hidden_for_pipeline(const Pipeline *pipeline);

/* For the plugin on its own, which remembers for as long as CurrentMemoryContext lasts. */
extern Hidden *hidden_for_session(void);

/* Call under the present catalog. From then on, look-ups run no SQL and are safe in decoding. */
extern void hidden_prepare_decoding(Hidden *hidden);

/* The matches of columns that have the table's number or this name, oldest first. */
extern List *hidden_columns(Hidden *hidden, Oid table, const char *table_name);

/* Every name of a column that a pipeline remembers, both bare and with its table's. */
extern List *hidden_column_names(const Pipeline *pipeline);

/* The matches of whole tables, and whether such a list has one for a table. */
extern List *hidden_tables(Hidden *hidden);
extern bool hidden_tables_include(List *matches, Oid table);

extern void hidden_add(Hidden *hidden, List *matches, MatchCause cause);

/*
 * Ends the matches of one column, or if that is NULL those that leave out the whole table. Returns
 * a description of each, with no salt. The other columns must have been remembered just before.
 */
extern List *hidden_lift(const Pipeline *pipeline, Oid table, const char *column_name);

/* Deletes lifted matches, and the numbers of dropped tables, once the slot has passed them. */
extern void hidden_forget_leftovers(void);

/* Whether a call has hidden more of its table since a dead letter was set aside. */
extern bool hidden_since_letter(const Pipeline *pipeline, const char *event_id);

extern int match_compare(const ListCell *a, const ListCell *b);

#endif

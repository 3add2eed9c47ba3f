/*
 * tables.h
 *		Adds tables and outboxes to a pipeline, removes them, and queues their snapshots.
 */
#ifndef OUTBOX_CDC_COMMANDS_TABLES_H
#define OUTBOX_CDC_COMMANDS_TABLES_H

#include "catalog/capture.h"
#include "commands/option_drift.h"

typedef enum TableAction
{
	TABLE_ADD,	 /* captures the table if need be, and changes its options */
	TABLE_ALTER, /* only changes its options, as something else decides whether it is captured */
	TABLE_REMOVE,
} TableAction;

typedef struct TableChange
{
	Oid table;
	TableAction action;
	bool as_outbox;
	Jsonb *options; /* the changes to its own options; those of a removal reset them all */

	/* The change comes from a document, which names the whole of the pipeline. */
	bool is_declared;

	/* The steps fill in the rest. */
	bool was_chosen; /* as itself, by an include list and not by the publication */
	const TableOptions *former;
	Oid captured_as; /* afterwards: the table itself, its root, or invalid */
} TableChange;

/* Changes that are made together, so that only their joint result is checked. */
typedef struct TableChanges
{
	List *changes; /* of TableChange, in the order in which they are to be made */

	/* The steps fill in the rest. */
	List *joined; /* the OIDs of the tables that have come into capture */
	List *left;	  /* and of those that have been removed */
	const FormsBefore *forms;
	const Capture *capture;
} TableChanges;

/* Adds a table or an outbox, or changes the options of one that is already captured. */
extern void tables_add(Pipeline *pipeline, Oid table, bool as_outbox, Jsonb *changes);

/* With if_exists, a table that is not captured gets a notice in place of an error. */
extern void tables_remove(Pipeline *pipeline, Oid table, bool if_exists);

/* Queues a snapshot of one table, or of all if the OID is invalid. The condition may be NULL. */
extern void tables_snapshot(Pipeline *pipeline, Oid table, const char *condition);

/* The rest are single steps, for the commands that create and alter pipelines. */

/*
 * The steps of changing tables. The first notes what is hidden and what records look like, so it
 * comes before any option changes. The second stores the changes, and queues the snapshots that
 * they need unless the pipeline is new. The third checks the result.
 */
extern void tables_begin_changes(const Pipeline *pipeline, TableChanges *batch);
extern void tables_make_changes(const Pipeline *pipeline, TableChanges *batch, bool is_new);
extern void tables_finish_changes(const Pipeline *pipeline, const TableChanges *batch);

/*
 * Checks a table, and adds it to the pipeline's publication unless that covers it already. Returns
 * whether the table was not captured before.
 */
extern bool tables_publish(const Pipeline *pipeline, const Capture *capture, Oid table);

/* Checks and stores a table's role and its own options. "inherited" are the pipeline's options. */
extern void tables_merge_options(const Pipeline *pipeline, const Options *inherited, Oid table,
								 bool as_outbox, Jsonb *changes);

/* Warns of include and exclude lists that choose nothing. "tables" are all the captured tables. */
extern void tables_warn_of_unmatched_lists(const Capture *capture, List *tables);

#endif

/*
 * table_options.h
 *		What a pipeline stores about single tables: the rows of outbox_cdc.table_options.
 *
 * The publication says which tables are captured. A row here only gives a table options of its own,
 * or makes it an outbox.
 */
#ifndef OUTBOX_CDC_CATALOG_TABLE_OPTIONS_H
#define OUTBOX_CDC_CATALOG_TABLE_OPTIONS_H

#include "catalog/pipeline.h"

/* A query for the outboxes that clean-up sweeps. Conditions on table_options "o" can be added. */
#define SELECT_SWEPT_OUTBOXES                                                                      \
	"SELECT DISTINCT o.tbl::oid FROM outbox_cdc.table_options o"                                   \
	"  JOIN outbox_cdc.pipeline p ON p.id = o.pipeline"                                            \
	" WHERE is_outbox AND removed_at IS NULL AND goal <> 'dropped'"                                \
	"   AND (p.options || o.options) ? 'outbox.retention'"

typedef struct TableOptions
{
	const char *pipeline_id;
	Oid table;
	bool is_outbox;
	Jsonb *settings; /* unchecked, so that an unknown option cannot prevent its own reset */

	/*
	 * An outbox row from a transaction before this xid may never be delivered, so clean-up leaves
	 * it. 0 until table_options_start_capture() has seen the outbox.
	 */
	uint64 captured_from;

	/* If valid, the table was removed there. The row is kept for the changes made before that. */
	XLogRecPtr removed_at;
	bool is_leftover; /* the table was removed, or has been found to be dropped */

	/* Only for decoding: the TableOptions that DDL has replaced, oldest first, each with its xid.
	 */
	List *former;
	TransactionId until_xid;
	bool was_chosen; /* it has no options, and is from table_options_store_chosen() */

	/* The checked settings on top of the pipeline's. Only a Capture fills this in. */
	const Options *options;
} TableOptions;

/* The pipeline's TableOptions for these OIDs, or for all of its tables if the list is NIL. */
extern List *table_options_list(const Pipeline *pipeline, List *tables);

/* NULL if the pipeline has no row for the table. */
extern TableOptions *table_options_find(const Pipeline *pipeline, Oid table);

/* The TableOptions of each pipeline that has this table as an outbox and has not removed it. */
extern List *table_options_of_outbox(Oid table);

/* The OIDs of all pipelines' outboxes, removed ones included. */
extern List *table_options_outboxes(void);

/* The OIDs of the outboxes for which some pipeline has outbox.retention. */
extern List *table_options_swept_outboxes(void);

/* False only if no table of the pipeline has a column.* option. It parses no options. */
extern bool table_options_may_filter_columns(const Pipeline *pipeline);

/* Sorted OIDs, among which is each table whose own options fill in its TopicOptions. */
extern List *table_options_with_own_topics(const Pipeline *pipeline);

/* Whether any table of the pipeline sets this option. It parses no options. */
extern bool table_options_any_has(const Pipeline *pipeline, const char *option);

/* Stores "changes" on top of "stored", which may be NULL. This also undoes a removal. */
extern void table_options_store(const Pipeline *pipeline, Oid table, bool as_outbox, Jsonb *stored,
								Jsonb *changes);

/* Gives the table one option, and changes nothing else about it. */
extern void table_options_set(const Pipeline *pipeline, Oid table, const char *option,
							  const char *value);

/* Records the options that the table has had until the current transaction. */
extern void table_options_store_former(const Pipeline *pipeline, Oid table, bool is_outbox,
									   Jsonb *settings);

/* Records that an include list has captured the table until the current transaction named it. */
extern void table_options_store_chosen(const Pipeline *pipeline, Oid table);

/* Both kinds of TableOptions, for all of the pipeline's tables. The oldest come first. */
extern List *table_options_list_former(const Pipeline *pipeline);

/* Records that the pipeline captures the table only up to this position. */
extern void table_options_store_removal(const Pipeline *pipeline, Oid table, XLogRecPtr lsn);

/* Removes an option from all of the pipeline's tables. Returns whether any had it. */
extern bool table_options_reset(const Pipeline *pipeline, const char *option);

/* Sets captured_from for each outbox of any pipeline that lacks it, unless its row is locked. */
extern void table_options_start_capture(void);

/* Clears captured_from, for a table that has come back into its publication. */
extern void table_options_restart_capture(const Pipeline *pipeline, Oid table);

/*
 * Records that the outbox rows written up to now may never be delivered, so that clean-up leaves
 * them. An invalid table stands for all outboxes of the pipeline.
 */
extern void table_options_break_capture(const Pipeline *pipeline, Oid table);

/* Deletes former options, and the rows of removed and dropped tables, once the slot is past them.
 */
extern void table_options_forget_leftovers(void);

#endif

/*
 * tables.h
 *		Adds tables and outboxes to a pipeline, removes them, and queues their snapshots.
 */
#ifndef OUTBOX_CDC_COMMANDS_TABLES_H
#define OUTBOX_CDC_COMMANDS_TABLES_H

#include "catalog/capture.h"

/* Adds a table or an outbox, or changes the options of one that is already captured. */
extern void tables_add(Pipeline *pipeline, Oid table, bool as_outbox, Jsonb *changes);

extern void tables_remove(Pipeline *pipeline, Oid table);

/* Queues a snapshot of one table, or of all if the OID is invalid. The condition may be NULL. */
extern void tables_snapshot(Pipeline *pipeline, Oid table, const char *condition);

/* The rest are single steps, for the commands that create and alter pipelines. */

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

/*
 * tables.h
 *		Which tables a pipeline captures.
 */
#ifndef OUTBOX_CDC_COMMANDS_TABLES_H
#define OUTBOX_CDC_COMMANDS_TABLES_H

#include "catalog/capture.h"

/* Checks a table and adds it to the pipeline's publication. Returns false if it was there. */
extern bool tables_add(const Pipeline *pipeline, const Capture *capture, Oid table);

/* Checks and stores a table's role and own options. */
extern void tables_merge_options(const Pipeline *pipeline, const Options *inherited, Oid table,
								 bool as_outbox, Jsonb *changes);

/* Takes the tables that are captured. */
extern void tables_warn_of_unmatched_lists(const Capture *capture, List *tables);

#endif

/*
 * table_checks.h
 *		Each of these raises an error if a table does not suit the pipeline's options.
 */
#ifndef OUTBOX_CDC_COMMANDS_TABLE_CHECKS_H
#define OUTBOX_CDC_COMMANDS_TABLE_CHECKS_H

#include "catalog/capture.h"

extern void admission_check_table(Oid relid, int operations);
extern void admission_check_outbox(const Capture *capture, const TableSelection *selection,
								   Oid relid);

/* For all of a pipeline's tables. */
extern void admission_check_identities(const Capture *capture);
extern void admission_check_outboxes(const Capture *capture);

/* Only a warning, for the tables that a list of names chooses: it may be as wide as ".*". */
extern void admission_warn_of_missing_identities(const Capture *capture);

#endif

/*
 * table_checks.h
 *		Refuses, in the caller's session, the tables and options that would stop a worker.
 */
#ifndef OUTBOX_CDC_COMMANDS_TABLE_CHECKS_H
#define OUTBOX_CDC_COMMANDS_TABLE_CHECKS_H

#include "catalog/capture.h"

/*
 * Raises an error if a pipeline's publication would list too many tables one by one. A publication
 * of whole schemas may cover any number.
 */
extern void table_checks_require_room(int count);

/* Raises an error unless the table's changes of these OPERATION_* kinds can be captured. */
extern void table_checks_require_capturable(Oid relid, int operations);

/* Raises an error unless the table has the columns that its outbox options name. */
extern void table_checks_require_outbox(const Capture *capture, const TableSelection *selection,
										Oid relid);

/* The same two checks, for every table that the publication lists and for every outbox. */
extern void table_checks_require_all_capturable(const Capture *capture);
extern void table_checks_require_all_outboxes(const Capture *capture);

/*
 * Warns of captured tables that lack a replica identity, or whose identity does not suit the
 * publication. This is no error, because an include list may be as wide as ".*".
 */
extern void table_checks_warn_of_missing_identities(const Capture *capture);

/*
 * Raises the error that a worker would meet in routing the rows of these captured tables. Other
 * tables are considered only where they would share a topic with one of these.
 */
extern void table_checks_require_routable(const Capture *capture, List *tables);

/* The same for one table, given a capture that need only have the options of its tree. */
extern void table_checks_require_one_routable(const Pipeline *pipeline, const Capture *capture,
											  Oid table);

/* Whether a change to this option can make that check fail. */
extern bool table_checks_option_affects_routing(const char *name);

/*
 * Refuses a plain name that lacks its schema in an option that hides tables or columns, unless the
 * value is among the stored options, which may be NULL. Warns if an option that hides or names
 * columns has a plain name that none of the tables has.
 */
extern void table_checks_hiding_names(Jsonb *stored, List *changes, List *tables);

#endif

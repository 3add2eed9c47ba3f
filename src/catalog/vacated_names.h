/*
 * vacated_names.h
 *		The names that captured tables have given up, and that pass their capture on.
 *
 * A name is open from the DDL that vacates it until another table is captured under it. Its row
 * then stays for as long as the predecessor can still be reported as leaving capture.
 */
#ifndef OUTBOX_CDC_CATALOG_VACATED_NAMES_H
#define OUTBOX_CDC_CATALOG_VACATED_NAMES_H

#include "catalog/pipeline.h"

/* An SQL condition on a row "p" of outbox_cdc.problem: a successor has ended it. */
#define PROBLEM_HAS_SUCCESSOR                                                                      \
	"(p.reason = 'table_left_capture' AND EXISTS (SELECT FROM outbox_cdc.vacated_name n"           \
	"   WHERE n.pipeline = p.pipeline AND n.predecessor = p.tbl AND n.is_taken))"

typedef struct VacatedName
{
	const char *schema_name;
	const char *table_name;
	Oid predecessor;   /* may be gone; invalid once it has taken another captured name */
	const char *owner; /* of the predecessor, when it gave the name up */
	bool is_outbox;
	Jsonb *settings;	/* the predecessor's own options */
	bool was_listed;	/* the publication named the predecessor itself */
	const char *filter; /* its column list and row filter in the publication, as SQL; or NULL */

	/* These are only read. */
	bool follows_predecessor; /* the predecessor's present options count instead of those above */
	bool is_of_this_transaction;
} VacatedName;

/* Opens a name, unless the predecessor has had it only within this transaction. */
extern void vacated_name_store(const Pipeline *pipeline, const VacatedName *name);

/* The pipeline's open VacatedNames that these tables have now. */
extern List *vacated_names_in_use(const Pipeline *pipeline, List *tables);

/* The table that has the name, or InvalidOid. */
extern Oid vacated_name_holder(const VacatedName *name);

/* Stores these options with the table's open names, which then stop following it. */
extern void vacated_names_fix_options(const Pipeline *pipeline, Oid table, bool is_outbox,
									  Jsonb *settings);

/* Closes a name, whose holder is captured. */
extern void vacated_name_close(const Pipeline *pipeline, const VacatedName *name);

/* Whether another table is captured under a name that this one has vacated. */
extern bool vacated_names_have_successor(const Pipeline *pipeline, Oid table);

/* Cuts a table's ties to the names that it has vacated, because it succeeds another. */
extern void vacated_names_disown(const Pipeline *pipeline, Oid table);

/* Deletes the open names that the table has vacated or has now. */
extern void vacated_names_forget(const Pipeline *pipeline, Oid table);

/* Deletes one open name. */
extern void vacated_name_forget(const Pipeline *pipeline, const VacatedName *name);

/* Deletes the closed names of dropped tables, once the slot has passed the drop. */
extern void vacated_names_forget_leftovers(void);

#endif

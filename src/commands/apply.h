/*
 * apply.h
 *		Makes a pipeline equal to a document.
 */
#ifndef OUTBOX_CDC_COMMANDS_APPLY_H
#define OUTBOX_CDC_COMMANDS_APPLY_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/* One thing that was changed, for the caller to read. */
typedef struct AppliedChange
{
	const char *change;
	Oid table;			/* invalid for the pipeline itself */
	const char *option; /* without its salt; this and the values may be NULL */
	const char *old_value;
	const char *new_value;
} AppliedChange;

/* Creates the pipeline if need be. Returns the AppliedChanges. With none, nothing is written. */
extern List *apply_document(const char *name, Jsonb *document);

#endif

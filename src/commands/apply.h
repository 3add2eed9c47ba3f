/*
 * apply.h
 *		Makes a pipeline equal to a document.
 */
#ifndef OUTBOX_CDC_COMMANDS_APPLY_H
#define OUTBOX_CDC_COMMANDS_APPLY_H

#include "commands/option_changes.h"

/* Creates the pipeline if need be. Returns the Changes. With none, nothing is written. */
extern List *apply_document(const char *name, Jsonb *document);

#endif

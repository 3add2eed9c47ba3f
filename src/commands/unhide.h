/*
 * unhide.h
 *		Keeps other calls than cdc_unhide() from showing what is hidden.
 */
#ifndef OUTBOX_CDC_COMMANDS_UNHIDE_H
#define OUTBOX_CDC_COMMANDS_UNHIDE_H

#include "catalog/pipeline.h"

/* Call around a change of the options of one table, or of all if it is invalid. */
extern void keep_hidden_before(const Pipeline *pipeline, Oid table);
extern void keep_hidden_after(const Pipeline *pipeline, Oid table);

#endif

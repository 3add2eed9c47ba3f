/*
 * guard_action.h
 *		The manager's part of the WAL guard.
 */
#ifndef OUTBOX_CDC_GUARD_ACTION_H
#define OUTBOX_CDC_GUARD_ACTION_H

#include "catalog/pipeline.h"

/* Returns true while it is taking the pipeline's slot away; no worker may start meanwhile. */
extern bool guard_act(const Pipeline *pipeline);

#endif

/*
 * alter.h
 *		Storing a pipeline's options.
 */
#ifndef OUTBOX_CDC_ALTER_H
#define OUTBOX_CDC_ALTER_H

#include "config/pipeline.h"

/* Checks the changes, merges them into the options, and returns the pipeline as it now is. */
extern const Pipeline *alter_options(const Pipeline *pipeline, Jsonb *changes);

#endif

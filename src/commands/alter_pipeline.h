/*
 * alter_pipeline.h
 *		Storing a pipeline's options.
 */
#ifndef OUTBOX_CDC_COMMANDS_ALTER_PIPELINE_H
#define OUTBOX_CDC_COMMANDS_ALTER_PIPELINE_H

#include "catalog/pipeline.h"

/* Checks the changes, merges them into the options, and returns the pipeline as it now is. */
extern const Pipeline *alter_options(const Pipeline *pipeline, Jsonb *changes);

#endif

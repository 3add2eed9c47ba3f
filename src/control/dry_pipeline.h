/*
 * dry_pipeline.h
 *		Takes the slot and the spool from a pipeline whose database is in a dry run.
 */
#ifndef OUTBOX_CDC_CONTROL_DRY_PIPELINE_H
#define OUTBOX_CDC_CONTROL_DRY_PIPELINE_H

#include "catalog/pipeline.h"

/* For the manager, after supervisor_step(). Returns false if it must be called again soon. */
extern bool dry_pipeline_release(const Pipeline *pipeline);

/* Enters the gap of a dry run that has ended in the history. It comes before supervisor_step(). */
extern void dry_pipeline_note_end(Pipeline *pipeline);

#endif

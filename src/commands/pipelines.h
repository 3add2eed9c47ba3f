/*
 * pipelines.h
 *		Creates, alters, pauses, resumes and drops pipelines.
 */
#ifndef OUTBOX_CDC_COMMANDS_PIPELINES_H
#define OUTBOX_CDC_COMMANDS_PIPELINES_H

#include "catalog/pipeline.h"
#include "commands/tables.h"

/* Raises an error unless the name is one that a pipeline can have. */
extern void pipelines_require_valid_name(const char *name);

/*
 * Locks a pipeline, as pipeline_lock() does. If there is none, or it is being dropped, returns NULL
 * and makes others who look for it in this way wait, since the caller may be about to create it.
 */
extern Pipeline *pipelines_lock_if_exists(const char *name);

/* Creates a pipeline, unless it exists with just these options and at least these tables. */
extern void pipelines_create(const char *name, List *tables, Jsonb *given);

/*
 * A pipeline is created in two steps, so that an import can give its tables options in between. The
 * first checks the options and makes the publication and the pipeline's row. "has_tables" says
 * whether the caller has tables to add. The second adds those, checks every table that is then
 * captured, and queues their snapshots if asked to.
 */
extern const Pipeline *pipelines_begin_create(const char *name, Jsonb *given, bool has_tables);
extern void pipelines_finish_create(const Pipeline *pipeline, List *tables, bool with_snapshots);

/* Merges the changes into the pipeline's options. A null resets an option. */
extern void pipelines_alter(Pipeline *locked, Jsonb *changes);

/* The same together with changes to its tables, as one revision. */
extern void pipelines_change(Pipeline *locked, Jsonb *changes, TableChanges *tables);

extern void pipelines_set_mismatch_strategy(Pipeline *pipeline, const char *strategy);

/* These set the pipeline's goal, which the manager brings about after the commit. */
extern void pipelines_pause(Pipeline *pipeline);
extern void pipelines_resume(Pipeline *pipeline);
extern void pipelines_drop(Pipeline *pipeline);

#endif

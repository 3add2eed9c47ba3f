/*
 * revision.h
 *		Begins the next revision of a pipeline, which is the first step of every change to it.
 */
#ifndef OUTBOX_CDC_COMMANDS_REVISION_H
#define OUTBOX_CDC_COMMANDS_REVISION_H

#include "catalog/pipeline.h"
#include "catalog/xact_callback.h"

/*
 * Makes the running SQL function the loser of any deadlock that it is part of. This lasts until
 * CurrentMemoryContext, which must be the function's, is reset.
 */
extern void revision_yield_in_deadlocks(void);

/*
 * Begins a new revision of a locked pipeline, which takes effect at commit. A new revision clears
 * the pipeline's failure. Returns that failure, or NULL if there was none.
 */
extern Failure *revision_begin(Pipeline *pipeline, PipelineChange what);

/*
 * Whether a call that would change nothing may return without a revision. One on a pipeline that
 * has failed is a way to retry it, and one on a pipeline that takes no changes gets that error.
 */
extern bool revision_can_be_spared(const Pipeline *pipeline);

/* The role that a change is recorded under: the session's, even in a SECURITY DEFINER function. */
extern const char *revision_author(void);

#endif

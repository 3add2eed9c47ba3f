/*
 * xact_callback.h
 *		Tells the background workers what a transaction did, when it commits.
 */
#ifndef OUTBOX_CDC_CATALOG_XACT_CALLBACK_H
#define OUTBOX_CDC_CATALOG_XACT_CALLBACK_H

#include "nodes/parsenodes.h"

#include "catalog/pipeline.h"

/* What a transaction has done to a pipeline. */
typedef enum PipelineChange
{
	PIPELINE_RESTORED, /* some pipeline has been inserted into the catalog */
	PIPELINE_CREATED,  /* abort frees its uncommitted entry in shared memory */
	PIPELINE_CHANGED,
	PIPELINE_FOLLOWED_DDL, /* the same, by the application, whose transaction may be prepared */
	PIPELINE_PAUSED,	   /* commit waits a while for the worker to go */
	PIPELINE_DROPPED,	   /* commit waits a while for the slot and the row to go */
	PIPELINE_DELETED,	   /* see xact_callback_add_deletion() */
	PIPELINE_JOBS_QUEUED,  /* and nothing else, so its worker is only woken */
} PipelineChange;

/* Registers the callbacks, while the library is preloaded. */
extern void xact_callback_install(void);

/*
 * Records a change by the current subtransaction. If it commits, the pipeline's worker is retired
 * and the manager reads the catalog again. The id is NULL for PIPELINE_RESTORED.
 */
extern void xact_callback_add_change(PipelineChange what, const char *pipeline_id);

/*
 * Records that the current subtransaction has deleted a pipeline. No manager will find it again, so
 * this session ends its worker and drops its slot, just before the commit.
 */
extern void xact_callback_add_deletion(const Pipeline *pipeline);

/* Whether this transaction has deleted the pipeline. */
extern bool xact_callback_deletes(const char *pipeline_id);

/* Whether a slot of this name is a deleted pipeline's, even if a new pipeline has the name too. */
extern bool xact_callback_drops_slot(const char *slot_name);

/* Call before every BEGIN, COMMIT and the like. Only those of two-phase commit matter. */
extern void xact_callback_before_statement(const TransactionStmt *statement);

#endif

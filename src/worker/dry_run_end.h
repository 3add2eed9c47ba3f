/*
 * dry_run_end.h
 *		Decides whether a pipeline may go on by itself after a dry run.
 */
#ifndef OUTBOX_CDC_WORKER_DRY_RUN_END_H
#define OUTBOX_CDC_WORKER_DRY_RUN_END_H

#include "protocol/position.h"

/*
 * Stops the pipeline with identity_changed unless its topics are plainly this server's. The offset
 * is the one in Kafka, which has passed the usual checks, or NULL if there is none.
 */
extern void dry_run_end_require_own_topics(const StoredOffset *offset);

#endif

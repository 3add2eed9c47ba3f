/*
 * outdated.h
 *		Keeps spooled records from showing what has been hidden since they were encoded.
 */
#ifndef OUTBOX_CDC_WORKER_SPOOL_OUTDATED_H
#define OUTBOX_CDC_WORKER_SPOOL_OUTDATED_H

#include "catalog/spool_store.h"

/* Call this for each segment, before its records. */
extern void outdated_begin_segment(const Segment *segment);

/*
 * Returns whether an operator has given the record up. If not, and it may show what is now hidden,
 * this stops the pipeline.
 */
extern bool outdated_omits(const Record *record);

#endif

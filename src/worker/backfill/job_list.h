/*
 * job_list.h
 *		Gives a worker a backfill for each unfinished job: at its start, and as more are queued.
 */
#ifndef OUTBOX_CDC_WORKER_BACKFILL_JOB_LIST_H
#define OUTBOX_CDC_WORKER_BACKFILL_JOB_LIST_H

#include "common/record.h"

extern bool job_list_load(const OffsetCursors *committed);
extern void job_list_update(Bytes unfinished_jobs);

#endif

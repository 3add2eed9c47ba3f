/*
 * supervisor.h
 *		Starts and stops the workers of the manager's database.
 */
#ifndef OUTBOX_CDC_SUPERVISOR_H
#define OUTBOX_CDC_SUPERVISOR_H

#include "catalog/pipeline.h"

/* Brings the pipeline a step nearer its goal. Returns the milliseconds until the next step. */
extern long supervisor_tend(const Pipeline *pipeline);

/* Whether it had no worker, running or starting, when it was last tended. */
extern bool supervisor_is_stopped(const Pipeline *pipeline);

extern void supervisor_forget_others(List *pipelines);

#endif

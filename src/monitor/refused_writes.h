/*
 * refused_writes.h
 *		Finds the tables whose updates and deletes a pipeline's publication makes PostgreSQL refuse.
 */
#ifndef OUTBOX_CDC_MONITOR_REFUSED_WRITES_H
#define OUTBOX_CDC_MONITOR_REFUSED_WRITES_H

#include "catalog/capture.h"
#include "monitor/health.h"

/* A HealthProblem for each, with its table's name. It passes over the tables that are locked. */
extern List *refused_writes_find(const Capture *capture);

/* Adds those, unless the pipeline's options cannot be read. */
extern void refused_writes_add_problems(ProblemList *problems, const Pipeline *pipeline);

#endif

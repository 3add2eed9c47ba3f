/*
 * identities.h
 *		Finds the captured tables whose updates and deletes would not say which key they affect.
 */
#ifndef OUTBOX_CDC_MONITOR_IDENTITIES_H
#define OUTBOX_CDC_MONITOR_IDENTITIES_H

#include "catalog/pipeline.h"
#include "monitor/health.h"

/* Waits for no lock, and adds nothing if the pipeline's options or publication cannot be read. */
extern void identities_add_problems(ProblemList *problems, const Pipeline *pipeline);

#endif

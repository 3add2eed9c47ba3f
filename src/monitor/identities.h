/*
 * identities.h
 *		Finds the captured tables whose updates and deletes would not say which key they affect.
 */
#ifndef OUTBOX_CDC_MONITOR_IDENTITIES_H
#define OUTBOX_CDC_MONITOR_IDENTITIES_H

#include "catalog/capture.h"
#include "monitor/health.h"

/*
 * Adds one problem for all such tables. Waits for no lock, and adds nothing if the pipeline's
 * options or publication cannot be read.
 */
extern void identities_add_problems(ProblemList *problems, const Pipeline *pipeline);

/* Gives the caller one warning for all the tables that have no replica identity. */
extern void identities_warn(const Capture *capture);

/* The statements that mend the tables, by their names. It waits for their locks. */
extern List *identities_statements(const Pipeline *pipeline);

#endif

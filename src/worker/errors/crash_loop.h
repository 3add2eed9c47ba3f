/*
 * crash_loop.h
 *		Stops a pipeline whose processes keep crashing at one position.
 */
#ifndef OUTBOX_CDC_WORKER_ERRORS_CRASH_LOOP_H
#define OUTBOX_CDC_WORKER_ERRORS_CRASH_LOOP_H

#include "catalog/progress.h"

/* Raises an error if too many have crashed. Otherwise this worker is counted from here on. */
extern void crash_loop_check(void);

/* For an error with no other diagnosis. Returns whether it stops the pipeline as a crash loop. */
extern bool crash_loop_diagnose(const ErrorData *error, Failure *failure);

#endif

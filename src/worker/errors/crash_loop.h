/*
 * crash_loop.h
 *		Stops a pipeline whose processes keep dying at one position.
 */
#ifndef OUTBOX_CDC_WORKER_ERRORS_CRASH_LOOP_H
#define OUTBOX_CDC_WORKER_ERRORS_CRASH_LOOP_H

#include "catalog/pipeline.h"

/* Raises an error if too many have died. Otherwise this worker is counted from here on. */
extern void parking_begin(const Pipeline *pipeline);

/* For an error with no other diagnosis. Returns whether it parks the pipeline. */
extern bool parking_diagnose(const ErrorData *error, Failure *failure);

#endif

/*
 * position.h
 *		An operator's ways past a stop.
 */
#ifndef OUTBOX_CDC_COMMANDS_POSITION_H
#define OUTBOX_CDC_COMMANDS_POSITION_H

#include "catalog/pipeline.h"

/* Has a paused or failed pipeline take this position for its offset. */
extern void position_set_offset(Pipeline *pipeline, XLogRecPtr lsn);

/*
 * Answers a mismatch of slot and offset with one of resolution_names[], and resumes the pipeline.
 */
extern void position_resolve(Pipeline *pipeline, const char *action);

/* Gives up the event that blocks the pipeline, which the caller must name by its id. */
extern void position_skip(Pipeline *pipeline, const char *id);

#endif

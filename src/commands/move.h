/*
 * move.h
 *		Moves a pipeline to another Kafka cluster.
 */
#ifndef OUTBOX_CDC_COMMANDS_MOVE_H
#define OUTBOX_CDC_COMMANDS_MOVE_H

#include "catalog/pipeline.h"

/* Takes a locked pipeline, and changes to its options as cdc_alter() does. */
extern void move_pipeline(Pipeline *locked, Jsonb *changes, bool with_snapshots);

#endif

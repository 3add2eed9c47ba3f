/*
 * dead_letter.h
 *		Takes the records that are to be dead letters out of the stream.
 */
#ifndef OUTBOX_CDC_WORKER_ERRORS_DEAD_LETTER_H
#define OUTBOX_CDC_WORKER_ERRORS_DEAD_LETTER_H

#include "catalog/pipeline.h"
#include "common/record.h"

/* In a transaction, once the position is settled. */
extern void dead_letter_start(const Pipeline *pipeline, const Options *options);

/* If this is true, the record has a letter that will outlast a crash or a failover. May wait. */
extern bool dead_letter_takes(const Record *record);

#endif

/*
 * opening.h
 *		Keeps a partition's first record from being overtaken.
 */
#ifndef PUBLISHER_OPENING_H
#define PUBLISHER_OPENING_H

#include "publisher/record_reader.h"

/* For the topic with the next handle. */
extern void opening_add_topic(int partitions);

/* Returns when the record may be produced. Takes the live count of unacknowledged records. */
extern void opening_await_turn(const FramedRecord *record, const uint64_t *in_flight);

#endif

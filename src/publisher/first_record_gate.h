/*
 * first_record_gate.h
 *		Keeps a partition's first record from being overtaken, under at_least_once.
 */
#ifndef PUBLISHER_FIRST_RECORD_GATE_H
#define PUBLISHER_FIRST_RECORD_GATE_H

#include <librdkafka/rdkafka.h>

#include "publisher/channel.h"

/* Each declared topic has one. */
typedef struct FirstRecordGate FirstRecordGate;

extern FirstRecordGate *gate_create(rd_kafka_topic_conf_t *conf);
extern void gate_set_partitions(FirstRecordGate *gate, int partitions);
extern bool gate_admit(FirstRecordGate *gate, const FramedRecord *record);
extern void gate_defer(FirstRecordGate *gate, Frame *frame, const FramedRecord *record);
extern void gate_note_delivery(FirstRecordGate *gate);
extern Frame *gate_release(FramedRecord *record);
extern bool gate_has_deferred(void);

#endif

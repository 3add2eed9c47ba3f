/*
 * topic_watch.h
 *		Marks the topics of tables, and tells the worker when one of them has been deleted.
 */
#ifndef PUBLISHER_TOPIC_WATCH_H
#define PUBLISHER_TOPIC_WATCH_H

#include "publisher/state.h"

extern void topic_watch_add(const Frame *frame);
extern void topic_watch_check(const Frame *frame);
extern void topic_watch_note_first_record(Topic *topic, const rd_kafka_message_t *report);
extern void topic_watch_report(void);

#endif

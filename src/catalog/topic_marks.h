/*
 * topic_marks.h
 *		The marks by which a worker tells that a topic of its tables has been deleted.
 */
#ifndef OUTBOX_CDC_CATALOG_TOPIC_MARKS_H
#define OUTBOX_CDC_CATALOG_TOPIC_MARKS_H

#include "catalog/pipeline.h"
#include "protocol/topic_mark.h"

/* Adds or replaces the marks in a scratch file, if that exists. It is an array of TopicMark. */
extern void topic_marks_store_file(const Pipeline *pipeline, const char *path);

/* The pipeline's TopicMarks. */
extern List *topic_marks_list(const Pipeline *pipeline);

/* A NULL topic stands for all. */
extern void topic_marks_forget(const Pipeline *pipeline, const char *topic);

#endif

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

/* Stores a mark whose end is 0. It only says that the topic's earlier records have been seen to. */
extern void topic_marks_store_blank(const Pipeline *pipeline, const char *topic);

/* Removes all of the pipeline's marks. */
extern void topic_marks_forget(const Pipeline *pipeline);

#endif

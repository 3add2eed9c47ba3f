/*
 * topic_mark.h
 *		What tells a topic from a later one of the same name.
 *
 * librdkafka knows no topic ids, so we remember facts about one partition that has had records.
 * They stay true for as long as the topic exists, whatever retention and compaction do, because
 * offsets are never given out twice. So a mark need never be brought up to date, and a topic that
 * has been deleted goes on contradicting it when it has been created and filled again.
 */
#ifndef OUTBOX_CDC_PROTOCOL_TOPIC_MARK_H
#define OUTBOX_CDC_PROTOCOL_TOPIC_MARK_H

#include <stdint.h>

/* Kafka's longest name, a NUL, and some room to keep a struct free of padding. */
#define MARKED_NAME_SIZE 256

typedef struct TopicMark
{
	int64_t cluster; /* a hash of the cluster's id, or 0 if that is not known */
	int64_t partition;
	int64_t end;  /* the partition ends no earlier; 0 if there is no mark */
	int64_t time; /* offset 0 has an earlier timestamp, in milliseconds; 0 if that is not known */
	char topic[MARKED_NAME_SIZE];
} TopicMark;

#endif

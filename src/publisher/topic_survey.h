/*
 * topic_survey.h
 *		Asks Kafka whether topics still agree with their marks, and finds marks for others.
 */
#ifndef PUBLISHER_TOPIC_SURVEY_H
#define PUBLISHER_TOPIC_SURVEY_H

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

#include "protocol/topic_mark.h"

typedef struct SurveyedTopic
{
	TopicMark mark; /* a survey may make or complete it */
	bool is_lost;

	/* What one survey leaves for the next. They start as 0. */
	int64_t last_end;
	int64_t rests_until; /* it cannot be asked about, and would spoil the question for others */
} SurveyedTopic;

extern int64_t topic_survey_cluster(rd_kafka_t *client);
extern bool topic_survey(rd_kafka_t *client, SurveyedTopic *topics, size_t count, bool seeks_marks);

#endif

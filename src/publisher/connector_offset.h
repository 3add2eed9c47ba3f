/*
 * connector_offset.h
 *		Finds a Debezium connector's offset in Kafka Connect's topic.
 */
#ifndef PUBLISHER_CONNECTOR_OFFSET_H
#define PUBLISHER_CONNECTOR_OFFSET_H

#include "publisher/channel.h"

extern void connector_offset_read(const Frame *frame);

#endif

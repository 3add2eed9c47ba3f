/*
 * registry.h
 *		Gets the ids of the worker's Avro schemas from the schema registry, and looks schemas up.
 */
#ifndef PUBLISHER_REGISTRY_H
#define PUBLISHER_REGISTRY_H

#include "publisher/channel.h"

extern void registry_configure(const Frame *frame);
extern void registry_declare(Frame *frame);
extern bool registry_continue(void);
extern void registry_probe(void);
extern void registry_find_schema(const Frame *frame);
extern void registry_find_id(const Frame *frame);

#endif

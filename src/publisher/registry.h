/*
 * registry.h
 *		The schemas that the worker has declared, and their ids in the schema registry.
 */
#ifndef PUBLISHER_REGISTRY_H
#define PUBLISHER_REGISTRY_H

#include "protocol/record_layout.h"
#include "publisher/channel.h"

/* Takes over FRAME_SCHEMA, and starts to register it. Only while the registry is not busy. */
extern void registry_declare(Frame *frame);

/* If so, no later record may be produced. Takes in any answer, and tells the worker of trouble. */
extern bool registry_is_busy(void);

/* Acts on FRAME_PROBE_REGISTRY. It blocks, so it is not for a publisher that has records. */
extern void registry_inspect(void);

/* Writes a schema's id into a key or a value of a frame. Does nothing for NO_SCHEMA. */
extern void registry_fill_in_id(uint32_t handle, Span data);

#endif

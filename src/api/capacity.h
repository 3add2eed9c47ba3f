/*
 * capacity.h
 *		Whether the server can take another pipeline.
 */
#ifndef OUTBOX_CDC_CAPACITY_H
#define OUTBOX_CDC_CAPACITY_H

#include "config/pipeline.h"

extern void require_suitable_server(void);

/*
 * Claims the pipeline's name and its slot's throughout the cluster, until the transaction aborts.
 * Raises an error if either is taken, or if there would be no slot or worker for it.
 */
extern void reserve_capacity(const Pipeline *pipeline);

#endif

/*
 * capacity.h
 *		Whether the server can take another pipeline.
 */
#ifndef OUTBOX_CDC_MONITOR_CAPACITY_H
#define OUTBOX_CDC_MONITOR_CAPACITY_H

#include "catalog/pipeline.h"

#define WAL_LEVEL_HINT "Run ALTER SYSTEM SET wal_level = logical and restart the server."

/* What the cluster needs with all its pipelines running. */
typedef struct Demand
{
	int pipelines;
	int databases;
	int workers; /* ours and others' */
	int slots;	 /* likewise */
} Demand;

extern Demand capacity_demand(void);

extern void require_suitable_server(void);

/* Of those that are added one by one. A publication of whole schemas may cover any number. */
extern void require_room_for_tables(int count);

/*
 * Claims the pipeline's name and its slot's throughout the cluster, until the transaction aborts.
 * Raises an error if either is taken, or if there would be no slot or worker for it.
 */
extern void reserve_capacity(const Pipeline *pipeline);

#endif

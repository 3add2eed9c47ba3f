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

/*
 * Raises an error if wal_level, or the kind or the encoding of this database, rules out pipelines.
 */
extern void capacity_require_suitable_server(void);

/*
 * Claims a name for the pipeline's slot throughout the cluster, and stores it if it is not the one
 * that was wanted. The claim ends if the transaction aborts. Raises an error if a slot that no
 * pipeline made has the name, or if there would be no slot or no worker for the pipeline.
 */
extern void capacity_reserve(const Pipeline *pipeline);

#endif

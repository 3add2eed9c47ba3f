/*
 * owner.h
 *		What the catalog holds about the owners of pipelines, beside Pipeline.owner.
 */
#ifndef OUTBOX_CDC_CATALOG_OWNER_H
#define OUTBOX_CDC_CATALOG_OWNER_H

#include "catalog/pipeline.h"

/* No role has this OID. It stands for an owner that does not exist where a dump is restored. */
#define MISSING_OWNER 1

/* False for the catalog of version 0.1, which knows of no owners. */
extern bool catalog_has_owners(void);

/* What is kept of a pipeline that its owner has dropped, so that the owner can create it again. */
typedef struct Reservation
{
	Oid owner;
	Jsonb *settings; /* those that only a superuser can set */
} Reservation;

/* NULL if the name has none. The second also deletes it. */
extern const Reservation *reservation_find(const char *name);
extern const Reservation *reservation_take(const char *name);
extern void reservation_store(const char *name, Reservation reservation);

/* Whether the current user has the privileges of the owner of any pipeline or reservation. */
extern bool user_owns_any_pipeline(void);

/*
 * The tables that a pipeline had when a superuser gave it away. Their changes from until then are
 * still delivered, although those tables may have been another role's when they were made.
 */
typedef struct Gift
{
	List *tables;	   /* sorted; with partitions and children */
	TransactionId xid; /* of the giving; invalid if that is too long ago to be decoded */
	TimestampTz at;
} Gift;

/* NULL if the pipeline has been restored since. One that its owner has created has no tables. */
extern const Gift *gift_find(const Pipeline *pipeline);
extern void gift_store(const Pipeline *pipeline, List *tables);

#endif

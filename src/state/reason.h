/*
 * reason.h
 *		The stable codes that say why a pipeline is not healthy.
 */
#ifndef OUTBOX_CDC_REASON_H
#define OUTBOX_CDC_REASON_H

typedef enum Reason
{
	REASON_NONE,
	REASON_DROP_PENDING,
	REASON_EVENT_BLOCKED,
	REASON_INVALID_CONFIGURATION,
	REASON_KAFKA_ERROR,
	REASON_KAFKA_UNREACHABLE,
	REASON_NO_FREE_SLOT,
	REASON_NO_FREE_WORKER,
	REASON_PARTITION_TRUNCATED,
	REASON_PUBLICATION_FILTERED,
	REASON_PUBLICATION_MISSING,
	REASON_PUBLISHER_EXITED,
	REASON_REPLICA_IDENTITY_MISSING,
	REASON_SLOT_CONFLICT,
	REASON_SLOT_INVALIDATED,
	REASON_SLOT_MISSING,
	REASON_WAITING_FOR_STANDBY,
	REASON_WORKER_ERROR,
	REASON_WORKER_TERMINATED,
} Reason;

extern const char *reason_code(Reason reason);

/* Whether trying again is pointless until an operator acts. */
extern bool reason_is_permanent(Reason reason);

/* For use inside ereport(): labels the error, for the worker that catches it. */
extern int errreason(Reason reason);

/* The label of the error being handled, or REASON_NONE. */
extern Reason reason_of_error(void);

#endif

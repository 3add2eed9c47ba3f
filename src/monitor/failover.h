/*
 * failover.h
 *		Whether a promoted standby would go on with a pipeline.
 */
#ifndef OUTBOX_CDC_MONITOR_FAILOVER_H
#define OUTBOX_CDC_MONITOR_FAILOVER_H

#include "catalog/pipeline.h"

typedef enum Safety
{
	UNSAFE,
	UNCERTAIN, /* only another server can tell */
	SAFE,
} Safety;

typedef struct Readiness
{
	Safety safety;
	const char *detail;
	const char *hint; /* or NULL */
} Readiness;

typedef struct FailoverReport
{
	Readiness switchover; /* a promotion after the primary has been shut down cleanly */
	Readiness failover;	  /* a promotion after the primary has been lost */
} FailoverReport;

/* Works on a primary and on a standby. */
extern FailoverReport failover_report(const Pipeline *pipeline, const Options *options);

#endif

/*
 * check.h
 *		The checks of cdc_check().
 */
#ifndef OUTBOX_CDC_MONITOR_CHECK_H
#define OUTBOX_CDC_MONITOR_CHECK_H

#include "catalog/pipeline.h"

/* One row of cdc_check(). */
typedef struct CheckResult
{
	const char *item;
	bool is_known; /* false if this server cannot tell, or cannot tell now */
	bool ok;
	const char *detail;
	const char *hint; /* or NULL; a result that is ok may have one too, as advice */
} CheckResult;

/* Returns a list of CheckResult. This asks Kafka, and so may take many seconds. */
extern List *check_pipeline(const Pipeline *pipeline);

#endif

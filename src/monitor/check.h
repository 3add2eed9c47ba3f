/*
 * check.h
 *		What the parts of cdc_check() share.
 */
#ifndef OUTBOX_CDC_MONITOR_CHECK_H
#define OUTBOX_CDC_MONITOR_CHECK_H

#include "catalog/pipeline.h"
#include "monitor/result.h"

/* A row that is ok may still have a hint, as advice. */
extern void check_add(ResultRows *result, const char *item, bool ok, const char *detail,
					  const char *hint);

/* Leaves "ok" null, for what only another server can tell. */
extern void check_add_undecided(ResultRows *result, const char *item, const char *detail,
								const char *hint);

extern void check_server(ResultRows *result, const Pipeline *pipeline);
extern void check_failover(ResultRows *result, const Pipeline *pipeline, const Options *options);

/* Takes a list of Topic. */
extern void check_kafka(ResultRows *result, const Pipeline *pipeline, const Options *options,
						List *topics);

#endif

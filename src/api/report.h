/*
 * report.h
 *		How a pipeline is doing, put together from the catalog, shared memory and its slot.
 */
#ifndef OUTBOX_CDC_REPORT_H
#define OUTBOX_CDC_REPORT_H

#include "config/pipeline.h"
#include "state/shared.h"
#include "state/slot_state.h"

typedef enum Health
{
	HEALTH_OK,
	HEALTH_WARNING,
	HEALTH_CRITICAL,
} Health;

typedef struct Report
{
	const Pipeline *pipeline;
	const char *state;
	Health health;
	const char *reason; /* these three may be NULL */
	const char *detail;
	const char *hint;

	LiveStatus live;
	int64 events_published;
	int64 bytes_published;

	bool has_slot;
	SlotState slot;
} Report;

/* Reads only memory: it neither decodes WAL nor depends on the worker being alive. */
extern Report *report_for(const Pipeline *pipeline);

extern const char *health_name(Health health);

#endif

/*
 * overview.h
 *		A pipeline's status in one short line, for the view cdc_overview.
 */
#ifndef OUTBOX_CDC_MONITOR_OVERVIEW_H
#define OUTBOX_CDC_MONITOR_OVERVIEW_H

#include "monitor/report.h"

/* A text is NULL, and a time 0, if there is none or it is not known. */
typedef struct OverviewLine
{
	const char *name; /* shortened if the lines would be too wide */
	const char *state;
	const char *health;
	const char *reason;
	TimestampTz since; /* in whole seconds */
	const char *lag;
	const char *retained;
} OverviewLine;

/* Returns a line for each of the pipelines. psql prints them within 120 characters. */
extern List *overview_lines(List *pipelines);

#endif

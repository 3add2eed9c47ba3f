/*
 * owner_report.h
 *		Finds what a pipeline leaves out because it is not its owner's.
 */
#ifndef OUTBOX_CDC_MONITOR_OWNER_REPORT_H
#define OUTBOX_CDC_MONITOR_OWNER_REPORT_H

#include "catalog/pipeline.h"
#include "monitor/health.h"

extern void owner_report_add_problems(ProblemList *problems, const Pipeline *pipeline);

#endif

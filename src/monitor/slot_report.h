/*
 * slot_report.h
 *		How a replication slot is doing, whoever it belongs to.
 */
#ifndef OUTBOX_CDC_MONITOR_SLOT_REPORT_H
#define OUTBOX_CDC_MONITOR_SLOT_REPORT_H

#include "monitor/health.h"

/* The open transaction that holds a slot back. */
typedef struct Blocker
{
	pid_t pid;	 /* 0 for a prepared transaction */
	bool is_old; /* it has been open for longer than OLD_AFTER */
	const char *description;
	const char *remedy;
} Blocker;

/* One row of cdc_slots(). */
typedef struct SlotReport
{
	SlotState slot;
	const char *pipeline_name; /* NULL if the slot is not a pipeline's */
	Retention retention;
	Blocker *blocker; /* or NULL */
	ProblemList problems;
} SlotReport;

/* Returns a SlotReport for every slot in the cluster. */
extern List *slot_report_list(void);

extern SlotReport *slot_report_for(const SlotState *slot, const char *pipeline_name,
								   const WalLimits *limits);

/*
 * Adds the problem that every pipeline has while the disk guard refuses writes. The report is that
 * of the pipeline's slot, or NULL if it has none.
 */
extern void slot_report_add_full_disk(ProblemList *problems, const SlotReport *report);

#endif

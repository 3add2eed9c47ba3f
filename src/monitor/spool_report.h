/*
 * spool_report.h
 *		How a pipeline's spool is doing.
 */
#ifndef OUTBOX_CDC_MONITOR_SPOOL_REPORT_H
#define OUTBOX_CDC_MONITOR_SPOOL_REPORT_H

#include "catalog/spool_store.h"
#include "monitor/slot_report.h"

typedef struct SpoolReport
{
	const Pipeline *pipeline;
	const Spool *spool; /* NULL if there is none */
	int64 bytes;
	bool has_events;
	TimestampTz oldest_event; /* 0 if there is none */
	int64 age;				  /* of that, in microseconds */
	int64 headroom_bytes;	  /* UNKNOWN_AMOUNT on a standby */
	int64 time_to_drain;	  /* in microseconds, or UNKNOWN_AMOUNT */
	bool is_full;			  /* and would be used otherwise */
	bool is_halted;			  /* at a transaction that a spooler has failed on */
} SpoolReport;

/*
 * Call this after the slot has been read. The slot's report, which may be NULL, is changed so that
 * its lag is what Kafka lacks, and its time to the limit includes the time that the spool gains.
 */
extern SpoolReport spool_report_for(const Pipeline *pipeline, const SharedSpool *live,
									bool is_delivering, SlotReport *slot);

/* Each adds its problem, if the spool has it. */
extern void spool_report_add_full(ProblemList *problems, const SpoolReport *report);
extern void spool_report_add_events(ProblemList *problems, const SpoolReport *report);

#endif

/*
 * report.h
 *		How a slot or a pipeline is doing.
 *
 * Reports read only memory and the catalog. They never decode WAL or call Kafka, and do not depend
 * on the worker being alive.
 */
#ifndef OUTBOX_CDC_REPORT_H
#define OUTBOX_CDC_REPORT_H

#include "api/blocker.h"
#include "config/snapshot_job.h"
#include "state/shared.h"

/* The gravest problem. Its texts are NULL if there is none. */
typedef struct Verdict
{
	Health health;
	const char *reason;
	const char *detail;
	const char *hint;
} Verdict;

typedef struct SlotReport
{
	SlotState slot;
	const char *pipeline_name; /* NULL if the slot is not a pipeline's */
	Retention retention;
	int64 spill_bytes;
	Blocker *blocker; /* or NULL */
	Verdict verdict;
} SlotReport;

typedef struct Report
{
	const Pipeline *pipeline;
	const char *state;
	Verdict verdict;
	SlotReport *slot;	   /* NULL if it has none */
	XLogRecPtr offset_lsn; /* invalid if not known */
	bool refusing_writes;
	JobSummary snapshots;

	LiveStatus live;
	int64 events_published;
	int64 bytes_published;
	int64 rejected_messages;
	int64 kafka_transactions;
	int64 transaction_splits;
	int64 dead_letters;
} Report;

/* Every value of Report.state; ends with NULL. */
extern const char *const state_names[];

/* Of every slot in the cluster, and of every pipeline in this database. */
extern List *slot_report_list(void);
extern List *report_list(void);

extern SlotReport *slot_report_for(const SlotState *slot, const char *pipeline_name,
								   const WalLimits *limits);
extern Report *report_for(const Pipeline *pipeline);

/* Among equally grave problems, the first stays. */
extern void verdict_add(Verdict *verdict, Verdict problem);

#endif

/*
 * report.h
 *		How a slot or a pipeline is doing.
 *
 * Reports read only memory and the catalog. They never decode WAL or call Kafka, and do not depend
 * on the worker being alive.
 */
#ifndef OUTBOX_CDC_MONITOR_REPORT_H
#define OUTBOX_CDC_MONITOR_REPORT_H

#include "catalog/snapshot_job.h"
#include "monitor/blocker.h"
#include "shmem/shared.h"

/* A problem, or the gravest of several. Its texts are NULL if there is none. */
typedef struct Verdict
{
	Health health;
	const char *reason;
	const char *detail;
	const char *hint;
	Oid table;		   /* invalid unless it is a table's */
	TimestampTz since; /* 0 if that is not known */
	List *all;		   /* every Verdict that has been added, gravest first */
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

/* Adds a problem, or all of another verdict's. Among equally grave problems, the first leads. */
extern void verdict_add(Verdict *verdict, Verdict problem);

/* The detail of the gravest problem, followed by the others. */
extern const char *verdict_summary(const Verdict *verdict);

#endif

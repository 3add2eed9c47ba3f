/*
 * recurring_drift.c
 *		Reports drift that any row can cause once for each repair, and not for each row.
 *
 * A report is a round trip to the manager. It is dated at the end of the WAL, and only a job that
 * begins after its date can end it. So it stands for every transaction that had committed by then.
 * It stands for later ones too for as long as no job has begun since, because the job that ends it
 * will then begin after those as well.
 */
#include "postgres.h"

#include "utils/hsearch.h"

#include "common/wal.h"
#include "plugin/recurring_drift.h"

typedef struct ReportKey
{
	Oid table;
	int cause;
} ReportKey;

typedef struct Report
{
	ReportKey key;
	XLogRecPtr date;
	XLogRecPtr covers; /* the transactions that end at or before this need no other */
} Report;

struct RecurringDrift
{
	RecordSink *sink;
	HTAB *reports;
};

RecurringDrift *
recurring_drift_create(RecordSink *sink)
{
	RecurringDrift *drift = palloc(sizeof(RecurringDrift));
	HASHCTL layout = {
		.keysize = sizeof(ReportKey), .entrysize = sizeof(Report), .hcxt = CurrentMemoryContext};

	*drift = (RecurringDrift){sink, hash_create("outbox_cdc reported drift", 16, &layout,
												HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
	return drift;
}

bool
recurring_drift_is_news(RecurringDrift *drift, Oid table, int cause, XLogRecPtr commit_end)
{
	Report *report = hash_search(drift->reports, &(ReportKey){table, cause}, HASH_FIND, NULL);

	if (report == NULL)
		return true;
	if (commit_end <= report->covers)
		return false;
	if (drift->sink->last_job_began != NULL && drift->sink->last_job_began() > report->date)
		return true;
	report->covers = commit_end;
	return false;
}

void
recurring_drift_report(RecurringDrift *drift, int cause, Problem problem)
{
	Report *report;

	problem.dated = wal_flushed_end();
	drift->sink->warn(drift->sink, &problem);
	report = hash_search(drift->reports, &(ReportKey){problem.table, cause}, HASH_ENTER, NULL);
	report->date = report->covers = problem.dated;
}

/*
 * metrics.c
 *		Writes the reports on this database's pipelines and the cluster's slots for Prometheus.
 *
 * The text format wants all samples of a metric together, so each metric is gathered in a buffer of
 * its own. monitoring/queries.yml takes the text apart again, and therefore depends on the names of
 * the metrics and on the order of their labels.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "common/string.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "control/drift.h"
#include "monitor/metrics.h"
#include "monitor/report.h"
#include "shmem/retention.h"
#include "shmem/shared.h"

#define PREFIX "outbox_cdc_"

typedef struct Metric
{
	const char *name;
	StringInfoData text;
} Metric;

/* Where samples go, and the labels that they share. */
typedef struct Scope
{
	List **metrics;
	const char *prefix;
	const char *labels;
} Scope;

/*
 * Appends a label's value, escaped. SQL_ASCII lets any bytes into a name, and a database may have
 * been named in another encoding. One invalid byte would make the whole text unreadable, so such a
 * byte is written in hexadecimal.
 */
static void
append_label_value(StringInfo text, const char *value)
{
	int encoding = GetDatabaseEncoding() == PG_SQL_ASCII ? PG_UTF8 : GetDatabaseEncoding();

	while (*value != '\0')
	{
		int length = pg_encoding_verifymbchar(encoding, value, (int) strlen(value));

		if (length < 0)
			appendStringInfo(text, "\\\\x%02x", (unsigned char) *value);
		else if (*value == '\\' || *value == '"' || *value == '\n')
			appendStringInfo(text, "\\%c", *value == '\n' ? 'n' : *value);
		else
			appendBinaryStringInfo(text, value, length);
		value += Max(length, 1);
	}
}

static Scope
with_label(Scope scope, const char *name, const char *value)
{
	StringInfoData labels;

	initStringInfo(&labels);
	appendStringInfo(&labels, "%s%s%s=\"", scope.labels, scope.labels[0] ? "," : "", name);
	append_label_value(&labels, value);
	appendStringInfoChar(&labels, '"');
	scope.labels = pstrdup(labels.data);
	pfree(labels.data);
	return scope;
}

/* Returns the buffer of a metric. A new one begins with the metric's HELP and TYPE lines. */
static StringInfo
find_metric(List **metrics, const char *name, const char *help)
{
	Metric *metric;
	ListCell *cell;

	foreach (cell, *metrics)
		if (strcmp(((Metric *) lfirst(cell))->name, name) == 0)
			return &((Metric *) lfirst(cell))->text;

	metric = palloc(sizeof(Metric));
	metric->name = name;
	initStringInfo(&metric->text);
	appendStringInfo(&metric->text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
					 pg_str_endswith(name, "_total") ? "counter" : "gauge");
	*metrics = lappend(*metrics, metric);
	return &metric->text;
}

/* Adds a sample. A negative value stands for an unknown amount, and gives no sample. */
static void
add(Scope scope, const char *suffix, double value, const char *help)
{
	const char *name = psprintf(PREFIX "%s%s", scope.prefix, suffix);

	if (value >= 0)
		appendStringInfo(find_metric(scope.metrics, name, help),
						 scope.labels[0] ? "%s{%s} %.15g\n" : "%s%s %.15g\n", name, scope.labels,
						 value);
}

static double
seconds(int64 microseconds)
{
	return (double) microseconds / USECS_PER_SEC;
}

static void
add_retention(Scope scope, const SlotReport *report)
{
	const Retention *retention = &report->retention;

	add(scope, "active", report->slot.active_pid != 0, "Whether a process is using the slot.");
	add(scope, "lag_bytes", (double) retention->lag_bytes,
		"WAL whose changes have not been delivered.");
	add(scope, "lag_seconds", seconds(retention->lag_time), "Age of the oldest such WAL.");
	add(scope, "retained_wal_bytes", (double) retention->retained_bytes,
		"WAL that the slot keeps on disk.");
	add(scope, "wal_headroom_bytes", (double) retention->headroom_bytes,
		"WAL that the slot can still retain before the nearest limit.");
	add(scope, "time_to_limit_seconds", seconds(retention->time_to_limit),
		"Time until the nearest limit, were nothing delivered.");
	add(scope, "spill_bytes", (double) retention->spill_bytes,
		"Changes that decoding holds on disk.");
	add(scope, "catalog_xmin_age", (double) retention->catalog_xmin_age,
		"Transactions since the slot's catalog_xmin.");
	add(scope, "blocked", report->blocker != NULL,
		"Whether an open transaction holds the slot back.");
}

static void
add_spool(Scope scope, const SpoolReport *report)
{
	add(scope, "spool_bytes", (double) report->bytes, "Size of the spool.");
	add(scope, "spool_age_seconds", seconds(report->age),
		"Age of the spool's oldest event. 0 if there is none.");
	add(scope, "spool_headroom_bytes", (double) report->headroom_bytes,
		"How much more the spool may take.");
	add(scope, "time_to_drain_seconds", seconds(report->time_to_drain),
		"Time until the spool has been sent. 0 if there is none.");
}

static void
add_health(Scope scope, const HealthProblem *gravest)
{
	add(scope, "health", gravest->health, "0 is ok, 1 warning and 2 critical.");
	if (gravest->reason != NULL)
		add(with_label(scope, "reason", gravest->reason), "reason_info", 1,
			"Present while there is a reason to show.");
}

/* Both labels are empty if the table has been dropped, or if the OID is invalid. */
static Scope
with_table(Scope scope, Oid table)
{
	const char *name = get_rel_name(table);
	const char *schema = name ? get_namespace_name(get_rel_namespace(table)) : NULL;

	return with_label(with_label(scope, "schema", schema ? schema : ""), "table",
					  schema ? name : "");
}

static int
compare_labels(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/*
 * Prometheus refuses two samples with the same labels, so problems that have the same labels share
 * one sample.
 */
static void
add_problems(Scope scope, List *problems)
{
	List *labels = NIL;
	ListCell *cell;

	foreach (cell, problems)
	{
		const HealthProblem *problem = lfirst(cell);
		Scope own = with_table(with_label(scope, "reason", problem->reason), problem->table);

		labels = lappend(labels, unconstify(char *, own.labels));
	}
	list_sort(labels, compare_labels);
	foreach (cell, labels)
	{
		if (lnext(labels, cell) != NULL && compare_labels(cell, lnext(labels, cell)) == 0)
			continue;
		scope.labels = lfirst(cell);
		add(scope, "problem_info", 1, "Present while the pipeline has this problem.");
	}
}

static int
count_distinct(List *tables)
{
	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return list_length(tables);
}

/* Tables are counted as cdc_tables() lists them. problem_info names each. */
static void
add_stale_tables(Scope scope, List *drifts)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz oldest = now;
	List *stale = NIL;
	List *unattended = NIL;
	ListCell *cell;

	foreach (cell, drifts)
	{
		const AssessedDrift *drift = lfirst(cell);

		stale = lappend_oid(stale, drift->published_as);
		if (!drift_is_being_repaired(drift))
			unattended = lappend_oid(unattended, drift->published_as);
		oldest = Min(oldest, drift->problem->since);
	}
	add(scope, "stale_tables", count_distinct(stale),
		"Tables whose topics are known to differ from them, those under repair included.");
	add(scope, "stale_tables_unattended", count_distinct(unattended),
		"Stale tables that will not be repaired until someone acts.");
	add(scope, "stale_seconds", seconds(now - oldest),
		"For how long the oldest stale table has been so. 0 if there is none.");
}

static void
add_tables(Scope scope, const Pipeline *pipeline)
{
	List *tables = table_counters_read(pipeline->id);
	ListCell *cell;

	foreach (cell, tables)
	{
		const TableCounts *counts = lfirst(cell);
		Scope table = with_table(scope, counts->table);

		if (get_rel_name(counts->table) == NULL)
			continue;
		for (size_t i = 0; i < COUNTED_OP_COUNT; i++)
			add(with_label(table, "op", pnstrdup(&COUNTED_OPS[i], 1)), "table_events_total",
				(double) counts->events[i], "Events handed to the publisher, replays included.");
		add(table, "table_bytes_total", (double) counts->bytes,
			"Keys and values handed to the publisher, before compression.");
	}
}

static void
add_broker(Scope pipeline, const BrokerStats *broker)
{
	Scope scope = with_label(with_label(pipeline, "broker", broker->address), "node",
							 psprintf("%d", broker->node));

	scope.prefix = "broker_";
	add(scope, "connected", broker->connected,
		"Whether the publisher is connected. It connects only to the brokers that it needs.");
	add(scope, "round_trip_seconds", seconds((int64) broker->round_trip_microseconds),
		"Mean time of recent requests.");
	add(scope, "requests_total", (double) broker->requests, "Requests sent.");
	add(scope, "sent_bytes_total", (double) broker->sent_bytes, "Bytes sent, after compression.");
	add(scope, "errors_total", (double) broker->errors, "Errors in sending and receiving.");
	add(scope, "retries_total", (double) broker->retries, "Requests sent again.");
	add(scope, "timeouts_total", (double) broker->timeouts, "Requests that timed out.");
}

static void
add_pipeline(Scope database, const Report *report)
{
	Scope scope = with_label(database, "pipeline", report->pipeline->name);

	for (PipelineState state = 0; state < PIPELINE_STATE_COUNT; state++)
		add(with_label(scope, "state", report_state_names[state]), "state", state == report->state,
			"1 for the state that the pipeline is in.");
	add_health(scope, &report->problems.gravest);
	add_problems(scope, report->problems.all);
	add(scope, "refusing_writes", report->refusing_writes,
		"Whether the WAL guard has made the database read-only.");
	if (report->slot != NULL)
		add_retention(scope, report->slot);
	add_spool(scope, &report->spool);
	add(scope, "events_published_total", (double) report->events_published,
		"Records that Kafka has acknowledged.");
	add(scope, "published_bytes_total", (double) report->bytes_published,
		"Size of the acknowledged records, before compression.");
	add(scope, "errors_total", (double) report->live.errors, "Errors that ended a worker.");
	add(scope, "rejected_messages_total", (double) report->rejected_messages,
		"Logical messages that posed as outbox events.");
	add(scope, "oversized_placeholders_total", (double) report->oversized_placeholders,
		"Unchanged TOASTed values that went out as placeholders, since no record could hold them.");
	add(scope, "kafka_transactions_total", (double) report->kafka_transactions,
		"Kafka transactions that were committed.");
	add(scope, "transaction_splits_total", (double) report->transaction_splits,
		"Times that one was ended within a database transaction.");
	add(scope, "dead_letters", (double) report->dead_letters,
		"Events that have been set aside, and neither sent again nor discarded.");
	add(scope, "snapshots_pending", report->snapshots.pending,
		"Tables whose snapshot is running or waits for its turn.");
	add(scope, "snapshots_stopped", report->snapshots.paused + report->snapshots.failed,
		"Tables whose snapshot is paused or has failed.");
	add_stale_tables(scope, report->drifts);
	add_tables(scope, report->pipeline);
	for (int i = 0; i < report->live.broker_count; i++)
		add_broker(scope, &report->live.brokers[i]);
}

static void
add_slot(Scope cluster, const SlotReport *report)
{
	Scope scope = with_label(with_label(cluster, "slot", NameStr(report->slot.name)), "pipeline",
							 report->pipeline_name ? report->pipeline_name : "");

	scope.prefix = "slot_";
	add_health(scope, &report->problems.gravest);
	add_retention(scope, report);
}

char *
metrics_text(void)
{
	List *metrics = NIL;
	Scope cluster = {&metrics, "", ""};
	Scope database = with_label(cluster, "database", get_database_name(MyDatabaseId));
	List *reports;
	StringInfoData all;
	ListCell *cell;

	shared_require_preload();
	add(cluster, "wal_bytes_per_second", wal_clock_rate(), "WAL written, over the last minute.");
	reports = report_list(pipeline_list());
	foreach (cell, reports)
		add_pipeline(database, lfirst(cell));
	reports = slot_report_list();
	foreach (cell, reports)
		add_slot(cluster, lfirst(cell));

	initStringInfo(&all);
	foreach (cell, metrics)
		appendStringInfoString(&all, ((Metric *) lfirst(cell))->text.data);
	return all.data;
}

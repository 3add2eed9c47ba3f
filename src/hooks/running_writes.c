/*
 * running_writes.c
 *		Stops work that is already under way when the disk reaches its edge.
 *
 * One COPY can write more than the reserve between two rounds of the launcher, which may also be
 * dead. So each process that is at work has a timer of its own, which looks at the disk: once a
 * second if there is much room, and more often as there is less. The timer runs on from one
 * statement to the next, so a statement does not pay for setting it. It is not one of timeout.c's,
 * because those set the latch, and log_lock_waits would report a wait again at every tick.
 *
 * At the edge, the timer cancels a statement that keeps writing WAL, whatever its kind. Autovacuum
 * and the workers of subscriptions run no statements. They are ended instead, which loses nothing,
 * since PostgreSQL starts them again and they go on from what they had committed. A mere error
 * would disable a subscription that has disable_on_error.
 */
#include "postgres.h"

#include <signal.h>
#include <time.h>

#include "access/parallel.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "executor/executor.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "replication/logicalworker.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "tcop/utility.h"

#include "common/guc.h"
#include "compat.h"
#include "hooks/running_writes.h"
#include "shmem/write_refusal.h"

/* A statement that has written less may finish. */
#define HARMLESS_BYTES (256 * 1024)

/*
 * Of many writers, most are waiting for each other at any one tick. They still count as writing,
 * and at the edge they look very often, or each would take another bite of the reserve.
 */
#define STILL_WRITING_MS 1000
#define EDGE_TICK_MS 1

/* PostgreSQL has no use for it. */
#define TICK_SIGNAL SIGVTALRM

static ExecutorRun_hook_type next_run_hook = NULL;
static ExecutorFinish_hook_type next_finish_hook = NULL;
static ProcessUtility_hook_type next_utility_hook = NULL;

static timer_t timer;
static bool has_timer = false;

/* These are shared with the timer's signal handler. */
static volatile sig_atomic_t is_ticking = false;
static volatile sig_atomic_t is_statementless = false;
static volatile sig_atomic_t in_statement = false;
static volatile sig_atomic_t is_maintenance = false;
static volatile sig_atomic_t committing = false;
static volatile sig_atomic_t cancelled = false;
static volatile uint64 bytes_before_statement = 0;
static volatile uint64 bytes_at_last_tick = 0;
static volatile Instant last_written = 0;

static void
interrupt_work(void)
{
	if (is_statementless)
		ProcDiePending = true;
	else
	{
		cancelled = true;
		QueryCancelPending = true;
	}
	InterruptPending = true;
	SetLatch(MyLatch);
}

/* A read writes WAL too, as it prunes pages and sets hint bits. It is the last to be stopped. */
static bool
must_stop(void)
{
	if (!disk_guard_enabled || !disk_is_at_edge() ||
		pgWalUsage.wal_bytes - bytes_before_statement <= HARMLESS_BYTES)
		return false;
	return is_maintenance || TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
		   disk_reserve_is_half_gone();
}

static bool
is_still_writing(void)
{
	return milliseconds_since(last_written) < STILL_WRITING_MS;
}

static void
look_and_set_timer(void)
{
	int milliseconds = disk_look();
	struct itimerspec next = {0};

	if (disk_guard_enabled && disk_is_at_edge() && is_still_writing())
		milliseconds = EDGE_TICK_MS;
	next.it_value = (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L};
	is_ticking = true;
	(void) timer_settime(timer, 0, &next, NULL);
}

/* Runs in a signal handler. A cancel during a commit would end its wait for a standby. */
static void
on_tick(SIGNAL_ARGS)
{
	int saved_errno = errno;
	uint64 bytes = pgWalUsage.wal_bytes;
	bool is_writing = bytes != bytes_at_last_tick;
	bool is_at_work = in_statement || is_statementless;

	bytes_at_last_tick = bytes;
	is_ticking = false;
	if (!is_writing && !is_at_work)
		return;
	if (is_writing)
		last_written = instant_now();
	look_and_set_timer();
	if (is_still_writing() && is_at_work && !committing && must_stop())
		interrupt_work();
	errno = saved_errno;
}

/* Without a timer, statements are still refused as they start. */
static bool
create_timer(void)
{
	static bool has_tried = false;
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = TICK_SIGNAL};

	if (has_tried)
		return false;
	has_tried = true;
	pqsignal(TICK_SIGNAL, on_tick);
	has_timer = timer_create(CLOCK_MONOTONIC, &event, &timer) == 0;
	if (!has_timer)
		elog(LOG, "could not create the timer of the disk guard: %m");
	return has_timer;
}

/* Our own processes are what frees the disk. */
static bool
needs_watching(void)
{
	return IsUnderPostmaster && !RecoveryInProgress() && !proc_exit_inprogress &&
		   (MyBgworkerEntry == NULL ||
			strcmp(MyBgworkerEntry->bgw_library_name, "outbox_cdc") != 0);
}

/* The timer stops when the process is idle. */
void
running_writes_watch(void)
{
	if (likely(is_ticking) || !needs_watching())
		return;
	disk_survey_if_overdue();

	/* It may have to wait before its first write. */
	last_written = instant_now();
	if (has_timer || create_timer())
		look_and_set_timer();
}

static void
begin_statement(void)
{
	running_writes_watch();

	/* One that serves a query, unlike one that serves VACUUM, has a statement after all. */
	if (IsParallelWorker())
		is_statementless = false;
	if (!is_statementless)
	{
		bytes_before_statement = pgWalUsage.wal_bytes;
		is_maintenance = false;
	}
	in_statement = true;
}

/* A cancel of ours that comes too late must not hit whatever follows. */
static void
withdraw_cancel(void)
{
	if (unlikely(cancelled))
		QueryCancelPending = cancelled = false;
}

static void
end_statement(void)
{
	in_statement = false;
	withdraw_cancel();
}

/* Turns our cancel into the error that any other write meets. */
static void
fail_statement(MemoryContext context)
{
	bool is_ours = cancelled && geterrcode() == ERRCODE_QUERY_CANCELED;

	end_statement();
	if (!is_ours)
		PG_RE_THROW();
	MemoryContextSwitchTo(context);
	FlushErrorState();
	write_refusal_report_edge(ERROR);
}

/* What a statement runs inside itself is part of it. */
#define AS_STATEMENT(call)                                                                         \
	do                                                                                             \
	{                                                                                              \
		MemoryContext caller_context = CurrentMemoryContext;                                       \
                                                                                                   \
		if (in_statement)                                                                          \
		{                                                                                          \
			call;                                                                                  \
			break;                                                                                 \
		}                                                                                          \
		begin_statement();                                                                         \
		PG_TRY();                                                                                  \
		{                                                                                          \
			call;                                                                                  \
			end_statement();                                                                       \
		}                                                                                          \
		PG_CATCH();                                                                                \
		{                                                                                          \
			fail_statement(caller_context);                                                        \
		}                                                                                          \
		PG_END_TRY();                                                                              \
	} while (0)

static void
on_run(COMPAT_EXECUTOR_RUN_PARAMETERS)
{
	AS_STATEMENT(next_run_hook(COMPAT_EXECUTOR_RUN_ARGUMENTS));
}

/* This runs AFTER triggers, and what is left of a WITH that modifies data. */
static void
on_finish(QueryDesc *query)
{
	AS_STATEMENT(next_finish_hook(query));
}

/* These can write much without a transaction id. */
static void
note_maintenance(const Node *statement)
{
	if (IsA(statement, VacuumStmt) || IsA(statement, IndexStmt) || IsA(statement, ReindexStmt))
		is_maintenance = true;
}

static void
on_utility(PlannedStmt *planned, const char *query, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	/* These write a record at most, and COMMIT PREPARED must not be cancelled. */
	if (IsA(planned->utilityStmt, TransactionStmt))
		next_utility_hook(planned, query, read_only_tree, context, parameters, environment,
						  destination, completion);
	else
		AS_STATEMENT({
			note_maintenance(planned->utilityStmt);
			next_utility_hook(planned, query, read_only_tree, context, parameters, environment,
							  destination, completion);
		});
}

/* Each of these commits a transaction as it starts, so at the edge it ends before it writes. */
static void
watch_statementless_process(void)
{
	bool restarts_by_itself = MyBackendType == B_AUTOVAC_WORKER || IsLogicalWorker();

	if (!restarts_by_itself && !IsParallelWorker())
		return;
	is_statementless = true;
	is_maintenance = restarts_by_itself;
	running_writes_watch();
	if (restarts_by_itself && !proc_exit_inprogress && write_refusal_applies_at_edge())
		write_refusal_report_edge(FATAL);
}

static void
on_transaction(XactEvent event, void *unused)
{
	committing = event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE;
	if (!committing)
		return;
	withdraw_cancel();
	if (unlikely(MyBackendType != B_BACKEND))
		watch_statementless_process();
}

void
running_writes_install(void)
{
	next_run_hook = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = on_run;
	next_finish_hook = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
	ExecutorFinish_hook = on_finish;
	next_utility_hook = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = on_utility;
	RegisterXactCallback(on_transaction, NULL);
}

/*
 * write_guard.c
 *		Refuses the application's writes when the disk is nearly full, and while a pipeline with
 *		wal.limit.action = read_only is over its limit.
 *
 * default_transaction_read_only would not do: it misses open transactions, and anyone can override
 * it. Instead a write is refused as its statement starts, which normally costs one read of a shared
 * flag.
 *
 * That does not stop work that is already under way. One COPY can write more than the disk's
 * reserve between two rounds of the launcher, which may also be dead. So each process that is at
 * work has a timer of its own, which looks at the disk: once a second while there is much room, and
 * more often as there is less. The timer runs on from one statement to the next, so a statement
 * does not pay for setting it. It is not one of timeout.c's timers, because those set the latch,
 * and log_lock_waits would then report a wait again at every tick.
 *
 * At the edge of the disk, that is, once its free space is down to the reserve, the timer cancels a
 * statement that keeps writing WAL, whatever its kind. Autovacuum and the workers of subscriptions
 * run no statements, so they are terminated instead. That loses nothing, since PostgreSQL starts
 * them again and they go on from what they had committed. A mere error would disable a subscription
 * that has disable_on_error.
 *
 * A writer is known by its WAL only after it has written some, so each takes a bite of the reserve,
 * and enough of them would take it all. Therefore they share one allowance. Once that is spent, the
 * timer cancels every statement that would now be refused, even if it has yet to write anything. A
 * process that was waiting, for a lock or for a processor, gets its tick before it goes on. What is
 * written after that depends on how fast the machine is, and not on how many writers there are.
 */
#include "postgres.h"

#include <signal.h>
#include <time.h>

#include "access/parallel.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "postmaster/bgworker.h"
#include "replication/logicalworker.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "catalog/query.h"
#include "common/guc.h"
#include "compat.h"
#include "hooks/write_guard.h"
#include "shmem/disk.h"
#include "shmem/retention.h"

/* A statement that has written less WAL than this may finish, while the allowance lasts. */
#define HARMLESS_BYTES (256 * 1024)

/*
 * Of many writers, most are waiting for each other at any one tick. A process therefore counts as
 * writing for a while after its last write. At the edge such processes look very often, or each of
 * them would take another bite of the reserve before its next tick.
 */
#define STILL_WRITING_MS 1000
#define EDGE_TICK_MS 1

/* PostgreSQL has no use for this signal. */
#define TICK_SIGNAL SIGVTALRM

static timer_t timer;
static bool has_timer = false;

/* These are shared with the timer's signal handler. */
static volatile sig_atomic_t is_ticking = false;
static volatile sig_atomic_t is_statementless = false; /* see watch_statementless_process() */
static volatile sig_atomic_t in_statement = false;
static volatile sig_atomic_t is_maintenance = false; /* it may write much without an xid */
static volatile sig_atomic_t is_refusable = false;	 /* it would not be let in at the edge */
static volatile sig_atomic_t committing = false;
static volatile sig_atomic_t cancelled = false; /* the pending cancel is ours */
static volatile uint64 bytes_before_statement = 0;
static volatile uint64 bytes_at_last_tick = 0;
static volatile Instant last_written = 0;

typedef enum Writes
{
	WRITES_NOTHING,
	WRITES_TO_DISK, /* but no logged data, so it is refused only at the edge */
	WRITES_DATA,
} Writes;

/* Does from the signal handler what SIGINT or SIGTERM would do. */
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

static bool
must_stop_at_once(void)
{
	return is_refusable && disk_guard_enabled && disk_allowance_is_spent();
}

/*
 * A statement that only reads can write WAL too, as it prunes pages and sets hint bits. It is the
 * last to be stopped: only once half of the reserve is gone.
 */
static bool
has_written_too_much(void)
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
	int milliseconds = disk_check();
	struct itimerspec next = {0};

	if (disk_guard_enabled && disk_is_at_edge() && is_still_writing())
		milliseconds = EDGE_TICK_MS;
	next.it_value = (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L};
	is_ticking = true;
	(void) timer_settime(timer, 0, &next, NULL);
}

/*
 * The timer's signal handler. It lets the timer stop if the process is idle. It never interrupts a
 * commit, because a cancel would end the commit's wait for a synchronous standby.
 */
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
	if (is_at_work && !committing &&
		(must_stop_at_once() || (is_still_writing() && has_written_too_much())))
		interrupt_work();
	errno = saved_errno;
}

/* Tries only once. Without a timer, statements are still refused as they start. */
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

/* Our own processes are exempt, because they are what frees the disk. */
static bool
needs_watching(void)
{
	return IsUnderPostmaster && !RecoveryInProgress() && !proc_exit_inprogress &&
		   (MyBgworkerEntry == NULL ||
			strcmp(MyBgworkerEntry->bgw_library_name, "outbox_cdc") != 0);
}

static void
start_timer(void)
{
	if (likely(is_ticking) || !needs_watching())
		return;

	/* The process counts as writing from now on, since its first write may have to wait. */
	last_written = instant_now();
	if (has_timer || create_timer())
		look_and_set_timer();
}

/*
 * Starts the timer unless it is running. This also brings the refusal of writes up to date, so it
 * must come before any test of whether writes are refused.
 */
static void
watch_disk(void)
{
	if (likely(is_ticking) || !needs_watching())
		return;
	disk_survey_if_overdue();
	start_timer();
}

bool
write_guard_begin_statement(void)
{
	if (in_statement)
		return false;
	watch_disk();

	/*
	 * A parallel worker that serves a query has a statement after all. One that serves VACUUM never
	 * gets here.
	 */
	if (IsParallelWorker())
		is_statementless = false;
	if (!is_statementless)
	{
		bytes_before_statement = pgWalUsage.wal_bytes;
		is_maintenance = false;
	}
	in_statement = true;

	/*
	 * Until now a tick would have found the process idle and let the timer stop, which takes no
	 * more than losing the processor for a moment. watch_disk() cannot come here instead, because
	 * it may raise an error, and nobody would end the statement.
	 */
	start_timer();
	return true;
}

/* A cancel of ours that the statement has not noticed must not hit whatever follows it. */
static void
withdraw_cancel(void)
{
	if (unlikely(cancelled))
		QueryCancelPending = cancelled = false;
}

void
write_guard_end_statement(void)
{
	in_statement = false;
	is_refusable = false;
	withdraw_cancel();
}

void
write_guard_fail_statement(MemoryContext context)
{
	bool is_ours = cancelled && geterrcode() == ERRCODE_QUERY_CANCELED;

	write_guard_end_statement();
	if (!is_ours)
		PG_RE_THROW();
	MemoryContextSwitchTo(context);
	FlushErrorState();
	write_refusal_report_edge(ERROR);
}

/*
 * Puts a process that runs no statements under the timer. No hook tells us that such a process has
 * started, but each commits a transaction as it does. At the edge, one that PostgreSQL will restart
 * therefore ends here, before it has written anything.
 */
static void
watch_statementless_process(void)
{
	bool restarts_by_itself = MyBackendType == B_AUTOVAC_WORKER || IsLogicalWorker();

	if (!restarts_by_itself && !IsParallelWorker())
		return;
	is_statementless = true;
	is_maintenance = restarts_by_itself;
	watch_disk();
	if (restarts_by_itself && !proc_exit_inprogress && write_refusal_applies_at_edge())
		write_refusal_report_edge(FATAL);
}

void
write_guard_at_transaction_event(XactEvent event)
{
	committing = event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE;
	if (!committing)
		return;
	withdraw_cancel();
	if (unlikely(MyBackendType != B_BACKEND))
		watch_statementless_process();
}

static bool
is_in_trigger(void)
{
	return DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) > 0;
}

static void
refuse(Writes writes)
{
	if (writes != WRITES_NOTHING)
		write_refusal_raise_at_edge();
	if (writes == WRITES_DATA)
		write_refusal_raise_over_limit();
}

/*
 * A session has no portal while COMMIT runs deferred triggers or while a login runs its own, and
 * those must pass. Another extension's background worker has none either, unless it makes one, as
 * for a cursor.
 */
static bool
is_refused_at_edge(Writes writes)
{
	return writes != WRITES_NOTHING &&
		   (ActivePortal != NULL || (MyBackendType == B_BG_WORKER && !is_in_trigger()));
}

/* Refuses a statement that is about to start. Without a portal, only the edge of the disk does. */
static void
refuse_statement(Writes writes)
{
	if (ActivePortal != NULL)
		refuse(writes);
	else if (is_refused_at_edge(writes))
		write_refusal_raise_at_edge();
}

/* The allowance may have been spent since the statement was let in, so do not await a tick. */
static void
note_writes(Writes writes)
{
	if (!disk_guard_enabled || !is_refused_at_edge(writes))
		return;
	is_refusable = true;
	if (unlikely(must_stop_at_once()) && !committing && needs_watching())
		interrupt_work();
}

/* Temporary tables do not count. Locking a row writes to the disk, but changes no data. */
static Writes
plan_writes(const PlannedStmt *plan)
{
	Writes writes = WRITES_NOTHING;
	ListCell *cell;

	foreach (cell, plan->resultRelations)
	{
		char persistence = get_rel_persistence(rt_fetch(lfirst_int(cell), plan->rtable)->relid);

		if (persistence == RELPERSISTENCE_PERMANENT)
			return WRITES_DATA;
		if (persistence == RELPERSISTENCE_UNLOGGED)
			writes = WRITES_TO_DISK;
	}
	foreach (cell, plan->rowMarks)
		if (RowMarkRequiresRowShareLock(lfirst_node(PlanRowMark, cell)->markType))
			writes = WRITES_TO_DISK;
	return writes;
}

void
write_guard_check_plan(const PlannedStmt *plan, int flags)
{
	watch_disk();
	if (write_refusal_is_possible() && !(flags & EXEC_FLAG_EXPLAIN_ONLY))
		refuse_statement(plan_writes(plan));
}

void
write_guard_note_plan(const PlannedStmt *plan)
{
	if (!is_refusable)
		note_writes(plan_writes(plan));
}

static bool
changes_data(Node *statement)
{
	/*
	 * GetCommandLogLevel() classes these by the statement inside them, which is checked when the
	 * executor starts it.
	 */
	if (IsA(statement, PrepareStmt) || IsA(statement, ExecuteStmt))
		return false;
	if (IsA(statement, ExplainStmt))
		return GetCommandLogLevel(statement) == LOGSTMT_DDL;
	return IsA(statement, ReindexStmt) || GetCommandLogLevel(statement) != LOGSTMT_ALL;
}

static Writes
utility_writes(Node *statement)
{
	/* ALTER SYSTEM writes no WAL, and an operator may need it to get out of the refusal. */
	if (IsA(statement, AlterSystemStmt))
		return WRITES_NOTHING;
	if (IsA(statement, VacuumStmt))
		return WRITES_TO_DISK;
	return changes_data(statement) ? WRITES_DATA : WRITES_NOTHING;
}

/*
 * Pipelines wait for ALTER EXTENSION UPDATE, so that may be the only way to get them moving and to
 * free the disk. It is therefore exempt from the disk guard.
 */
int
write_guard_check_utility(Node *statement)
{
	int guc_level = 0;

	if (IsA(statement, AlterExtensionStmt) &&
		strcmp(castNode(AlterExtensionStmt, statement)->extname, EXTENSION_NAME) == 0)
	{
		guc_level = NewGUCNestLevel();
		guc_suspend_disk_guard();
	}
	watch_disk();
	if (write_refusal_is_possible())
		refuse_statement(utility_writes(statement));
	return guc_level;
}

void
write_guard_note_utility(Node *statement)
{
	if (IsA(statement, VacuumStmt) || IsA(statement, IndexStmt) || IsA(statement, ReindexStmt))
		is_maintenance = true;
	note_writes(utility_writes(statement));
}

/* These built-in functions write even when a plain SELECT calls them. */
static Writes
function_writes(Oid function)
{
	static const Oid large_object_writers[] = {
		F_LO_CREAT, F_LO_CREATE, F_LO_FROM_BYTEA, F_LO_IMPORT_TEXT, F_LO_IMPORT_TEXT_OID,
		F_LO_PUT,	F_LOWRITE,	 F_LO_TRUNCATE,	  F_LO_TRUNCATE64,	F_LO_UNLINK,
	};

	for (size_t i = 0; i < lengthof(large_object_writers); i++)
		if (function == large_object_writers[i])
			return WRITES_DATA;
	if (function == COMPAT_F_EMIT_TEXT_MESSAGE || function == COMPAT_F_EMIT_BYTEA_MESSAGE ||
		function == F_NEXTVAL)
		return WRITES_TO_DISK;
	return WRITES_NOTHING;
}

/*
 * Drivers call the large object functions by the fast path, which has no portal. So without a
 * portal only a trigger is let through, for the reason that refuse_statement() gives.
 */
void
write_guard_check_function(Oid function)
{
	if (write_refusal_is_possible() && (ActivePortal != NULL || !is_in_trigger()))
		refuse(function_writes(function));
}

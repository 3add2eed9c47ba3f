/*
 * process.c
 *		Starting, connecting and signalling the extension's background workers.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "shmem/process.h"

#define LIBRARY_NAME "outbox_cdc"

/*
 * Settings that are meant for a database's sessions must not stop or slow our workers. Those that
 * this release of PostgreSQL lacks are skipped.
 */
static const char *const overridden_settings[][2] = {
	{"default_transaction_deferrable", "off"},
	{"default_transaction_isolation", "read committed"},
	{"default_transaction_read_only", "off"},
	{"exit_on_error", "off"},
	{"jit", "off"},
	{"lock_timeout", "0"},
	{"statement_timeout", "0"},
	{"synchronous_commit", "local"},
	{"transaction_timeout", "0"},
};

BackgroundWorker
process_describe(const char *role, const char *subject)
{
	BackgroundWorker worker = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = LIBRARY_NAME,
	};

	snprintf(worker.bgw_function_name, BGW_MAXLEN, LIBRARY_NAME "_%s_main", role);
	snprintf(worker.bgw_type, BGW_MAXLEN, LIBRARY_NAME " %s", role);
	snprintf(worker.bgw_name, BGW_MAXLEN, LIBRARY_NAME " %s%s%s", role, subject ? " for " : "",
			 subject ? subject : "");
	return worker;
}

BackgroundWorkerHandle *
process_launch(BackgroundWorker *worker)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorkerHandle *handle = NULL;

	worker->bgw_notify_pid = MyProcPid;
	if (!RegisterDynamicBackgroundWorker(worker, &handle))
		handle = NULL;
	MemoryContextSwitchTo(previous);
	return handle;
}

bool
process_is_alive(BackgroundWorkerHandle **handle)
{
	pid_t pid;

	if (*handle != NULL && GetBackgroundWorkerPid(*handle, &pid) == BGWH_STOPPED)
	{
		pfree(*handle);
		*handle = NULL;
	}
	return *handle != NULL;
}

void
process_set_up_signals(void)
{
	/* The default for SIGTERM raises FATAL inside the signal handler. */
	pqsignal(SIGTERM, die);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();
}

void
process_connect(Oid database)
{
	/* A slot retains WAL whether or not its database accepts connections. */
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);

	for (size_t i = 0; i < lengthof(overridden_settings); i++)
		if (GetConfigOption(overridden_settings[i][0], true, false) != NULL)
			SetConfigOption(overridden_settings[i][0], overridden_settings[i][1], PGC_SUSET,
							PGC_S_OVERRIDE);
	SetConfigOption("application_name", MyBgworkerEntry->bgw_name, PGC_SUSET, PGC_S_OVERRIDE);
}

void
process_serve_interrupts(void)
{
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

bool
process_flag_as_decoding(bool is_decoding)
{
	uint8 before = MyProc->statusFlags;

	LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
	MyProc->statusFlags =
		is_decoding ? before | PROC_IN_LOGICAL_DECODING : before & ~PROC_IN_LOGICAL_DECODING;
	ProcGlobal->statusFlags[MyProc->pgxactoff] = MyProc->statusFlags;
	LWLockRelease(ProcArrayLock);
	return (before & PROC_IN_LOGICAL_DECODING) != 0;
}

void
process_run_transaction(void (*work)(void *), void *argument)
{
	MemoryContext context = CurrentMemoryContext;

	if (MyProc->statusFlags & PROC_IN_LOGICAL_DECODING)
		elog(ERROR, "cannot run a transaction while flagged as decoding");
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(context);
	work(argument);
	CommitTransactionCommand();
	MemoryContextSwitchTo(context);
}

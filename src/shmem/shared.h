/*
 * shared.h
 *		Shared memory: which pipelines and managers are alive, and what they are doing.
 *
 * The catalog says what should run and what has failed. Shared memory holds only what can be lost
 * without harm at a restart. This file has its whole layout: one Shared, an array of
 * SharedPipeline, an array of SharedDatabase and a pool of TableCounters.
 *
 * One lock, shared->lock, guards every field that is not atomic, unless its comment says otherwise.
 */
#ifndef OUTBOX_CDC_SHMEM_SHARED_H
#define OUTBOX_CDC_SHMEM_SHARED_H

#include "access/transam.h"
#include "access/xlogdefs.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "port/atomics.h"
#include "storage/condition_variable.h"
#include "storage/latch.h"
#include "storage/lwlock.h"

#include "common/clock.h"
#include "common/reason.h"
#include "common/wal.h"
#include "protocol/broker_stats.h"
#include "shmem/poison_recovery.h"
#include "shmem/sent_event_ring.h"

#define PIPELINE_ID_SIZE 37
#define TOO_MANY_PIPELINES_HINT "Raise outbox_cdc.max_pipelines and restart the server."

typedef enum Phase
{
	PHASE_STARTING,
	PHASE_STREAMING,
	PHASE_RETRYING,
	PHASE_TAKING_TURNS, /* delivery works, but is behind, and has made way for a spooler */
} Phase;

static inline bool
phase_is_delivering(Phase phase)
{
	return phase == PHASE_STREAMING || phase == PHASE_TAKING_TURNS;
}

/* The progress of the snapshot job whose rows Kafka has acknowledged most recently. */
typedef struct SnapshotProgress
{
	int64 job; /* or 0 */
	int64 rows_read;
	int64 rows_sent;
	double rows_per_second;
} SnapshotProgress;

/* The stop and the return of delivery that the manager has yet to enter in the history. */
typedef struct OutageNews
{
	TimestampTz stopped_at; /* or 0 */
	Diagnostic cause;
	TimestampTz resumed_at; /* or 0; it is the later of the two */
} OutageNews;

/* What a pipeline's worker reports about itself, for cdc_status(). */
typedef struct LiveStatus
{
	Phase phase;
	Instant starting_since; /* or since the slot was created, if later; 0 while a spooler runs */
	int64 revision;			/* that the worker runs */
	pid_t worker_pid;
	pid_t publisher_pid;
	Diagnostic wait_reason; /* what holds the pipeline up now */
	Diagnostic snapshot_wait_reason;
	SnapshotProgress snapshot;
	char last_error[DIAGNOSTIC_TEXT_SIZE];
	XLogRecPtr known_lsn; /* the offset, or without one the slot's position, as last seen */
	int64 errors;		  /* that ended a worker */
	int broker_count;
	BrokerStats brokers[MAX_REPORTED_BROKERS];

	/* What live_status_note_change() has last seen, and since when. */
	Phase noted_phase;
	TimestampTz phase_since;
	Reason noted_reason;
	TimestampTz reason_since;
	Phase settled_phase; /* the last of streaming and retrying; PHASE_STARTING before either */
	OutageNews outage;
} LiveStatus;

/* Call it after setting the phase or the wait reason, while still holding the lock. */
extern void live_status_note_change(LiveStatus *status);

/* This and the next return 0 if the time is not known. Taking turns continues streaming. */
static inline TimestampTz
live_status_phase_since(const LiveStatus *status)
{
	Phase phase = phase_is_delivering(status->phase) ? PHASE_STREAMING : status->phase;

	return phase == status->noted_phase ? status->phase_since : 0;
}

static inline TimestampTz
live_status_reason_since(const LiveStatus *status)
{
	return status->wait_reason.reason == status->noted_reason ? status->reason_since : 0;
}

/* Why a worker gave up spilling. All zeros if it has not. */
typedef struct SpillShortage
{
	int64 bytes;	   /* the room that would justify another try */
	int work_mem;	   /* the logical_decoding_work_mem that was too little */
	TransactionId xid; /* of the transaction that did not fit, if known */
} SpillShortage;

/* What the WAL guard knows about one pipeline. */
typedef struct GuardState
{
	WalLimits limits;	/* kept up to date by the manager */
	bool over_limit;	/* set on passing the limit, cleared when well under it again */
	int64 checked_size; /* the limit for which over_limit was found */
	Instant last_logged;
	int logged_health;
	Instant released_at; /* when release_slot last dropped the slot, or 0 */

	/* What the manager has last entered in the history. */
	bool recorded_over_limit;
	int recorded_action;
	bool recorded_edge;
	Instant edge_recorded_at; /* or when the entry was made */

	/* The slot of the connector that it took over from, or empty. The manager looks it up. */
	NameData old_slot;
	bool old_slot_is_known;

	/* Only the worker writes these. */
	int64 spill_claim; /* bytes that it is about to write */
	SpillShortage shortage;
} GuardState;

/* False between a change of wal.limit.size and the guard's next check. */
static inline bool
guard_state_is_current(const GuardState *guard)
{
	return guard->checked_size == guard->limits.limit_size;
}

static inline bool
guard_refuses_writes(const GuardState *guard)
{
	return guard->over_limit && guard->limits.action == LIMIT_READ_ONLY;
}

/*
 * A worker cannot run SQL while it decodes. This is what it has left for its manager to store in
 * the catalog, and is waiting for.
 */
typedef enum Handoff
{
	HANDOFF_NONE,
	HANDOFF_DEAD_LETTER, /* in its scratch file */
	HANDOFF_PROBLEM,
	HANDOFF_SPOOL, /* in its scratch file */
} Handoff;

/* Why a worker has made way for a spooler. */
typedef enum SpoolCause
{
	SPOOL_NOT_WANTED,
	SPOOL_FOR_OUTAGE,  /* Kafka does not answer */
	SPOOL_FOR_BACKLOG, /* Kafka or the schema registry holds records up, or a spool is being sent */
	SPOOL_AFTER_FAILURE,
} SpoolCause;

/* What one worker tells the next about the spool. Only workers write it. */
typedef struct SharedSpool
{
	SpoolCause cause;
	int64 bytes;
	int64 room_needed;	   /* no spooler is started unless the spool has more room than this */
	XLogRecPtr impassable; /* nor until the slot is beyond this, where a spooler has failed */

	/* The spool's greatest size since delivery last resumed, from which a drain is timed. */
	int64 peak_bytes;
	Instant peak_at;

	/*
	 * No offset that this server has written is beyond this. Until a worker has checked the offset,
	 * it is where the WAL ended when the server started.
	 */
	XLogRecPtr offset_limit;
} SharedSpool;

/* Which commits a worker may sleep through; see wakeup.c. Only it writes this, with no lock. */
typedef struct WakeupFilter
{
	bool is_napping;
	Oid ignored_tables[1021];
} WakeupFilter;

#define NAME_SET_SIZE 64

/* The hashes of some names. A count beyond the size stands for every name. */
typedef struct NameSet
{
	int count;
	uint32 hashes[NAME_SET_SIZE];
} NameSet;

/* Where a pipeline writes; see route/namesakes.c. The sets are empty while it has no claim. */
typedef struct Destination
{
	int64 revision; /* of the pipeline, when its claim was last considered; or 0 */
	NameSet brokers;
	NameSet topics;
	bool is_guess; /* its options or its file could not be read, so the sets are too wide */
} Destination;

/* One pipeline. An entry whose pipeline is gone is not used again while it still has a worker. */
typedef struct SharedPipeline
{
	Oid database; /* invalid in a free entry */
	char id[PIPELINE_ID_SIZE];
	NameData name;
	NameData slot_name;
	bool uncommitted; /* holds the slot's name for a cdc_create() that is in progress */
	bool is_leaving;  /* its deletion is about to commit, so no worker may start */
	bool is_dry;	  /* it needs no worker and no slot */
	Destination destination;
	Latch *worker_latch;
	WakeupFilter wakeup;
	LiveStatus status;
	GuardState guard;
	PoisonRecovery poison;
	SharedSpool spool;
	SentEvents sent;
	Handoff handoff;
	SharedProblem handoff_problem;
	XLogRecPtr handoff_stored_by;		/* the manager has committed it, before this position */
	XLogRecPtr last_job_began;			/* see shared_begin_jobs() */
	XLogRecPtr topic_loss_stored_by;	/* the drift of deleted topics lies before this position */
	bool restart_is_planned;			/* by the last worker, so the next needs no backoff */
	XLogRecPtr repair_awaited_lsn;		/* cdc_wait() awaits the repair of drift before it */
	FullTransactionId xid_after_change; /* the next xid, after the last change or gap */
	uint32 worker_generation;			/* that the latest worker began with */

	pg_atomic_uint32 generation;	/* grows when a change to the pipeline commits */
	pg_atomic_uint32 jobs_queued;	/* grows when jobs are queued with no change to the pipeline */
	pg_atomic_uint64 latest_commit; /* the end of some recent commit that has woken the worker */
	pg_atomic_uint64 awaited_lsn;	/* someone is waiting for the slot to get here */
	pg_atomic_uint64 worker_seen;	/* when the worker last served its publisher */

	/* Instants: someone wants a check for deleted topics to begin after this; one has, and is over.
	 */
	pg_atomic_uint64 topic_check_wanted;
	pg_atomic_uint64 topics_checked;

	pg_atomic_uint64 events_published;
	pg_atomic_uint64 bytes_published;
	pg_atomic_uint64 rejected_messages;
	pg_atomic_uint64 oversized_placeholders;
	pg_atomic_uint64 kafka_transactions;
	pg_atomic_uint64 transaction_splits;
} SharedPipeline;

/*
 * One database. The launcher keeps a manager running for each entry. A manager that finds no
 * pipelines, or nothing to do in a dry run, frees its entry and exits.
 */
typedef struct SharedDatabase
{
	Oid database; /* invalid in a free entry */
	pid_t manager_pid;
	Latch *manager_latch;
	Instant manager_seen; /* when it last finished a pass, or else when it was first wanted */
	uint64 changes;		  /* grows whenever the manager should read the catalog again */
	bool has_pipelines;	  /* false while the manager is only a probe */
	bool no_free_worker;  /* the last attempt to start the manager failed */
	pid_t held_by;		  /* this backend needs the database to itself */
	int64 spool_size;	  /* what its spools take on disk, as the manager last found */
	dev_t spool_device;
	Instant trigger_ban_until; /* only its managers use this, so it needs no lock */
} SharedDatabase;

/* The longest time between two checks of the free space by a writer. */
#define DISK_CHECK_MAX_INTERVAL_MS 1000

/* What disk.c knows about free space. It is all atomic, so that a signal handler can use it. */
typedef struct DiskState
{
	/* What the last survey found. */
	pg_atomic_uint64 surveyed_at; /* an Instant */
	pg_atomic_uint64 wal_end;
	pg_atomic_uint64 wal_files_end; /* files exist up to here, thanks to recycling */
	pg_atomic_uint64 released_bytes;
	pg_atomic_uint64 spill_bytes;
	pg_atomic_uint64 spool_bytes; /* on the same file system as those */

	pg_atomic_uint64 next_check; /* an Instant */
	pg_atomic_uint32 check_interval_ms;
	pg_atomic_uint64 next_checkpoint; /* an Instant */
	pg_atomic_uint64 refused_at;	  /* an Instant: when a write was last refused */
	pg_atomic_uint32 guard_is_off;	  /* for the whole server */
} DiskState;

/* When the WAL passed each position since the server started; see retention.c. */
#define WAL_CLOCK_SAMPLES 512

typedef struct WalSample
{
	Instant time;
	XLogRecPtr lsn;
} WalSample;

typedef struct WalClock
{
	int count;
	WalSample samples[WAL_CLOCK_SAMPLES]; /* oldest first */
} WalClock;

/* The values of "op" that are counted. */
#define COUNTED_OPS "cudtr"
#define COUNTED_OP_COUNT (sizeof(COUNTED_OPS) - 1)

/* How many events one table has yielded in one pipeline, for cdc_metrics(). */
typedef struct TableCounters
{
	const SharedPipeline *pipeline; /* NULL in a free entry */
	Oid table;
	pg_atomic_uint64 events[COUNTED_OP_COUNT];
	pg_atomic_uint64 bytes;
} TableCounters;

/* A copy of the above, in local memory. */
typedef struct TableCounts
{
	Oid table;
	uint64 events[COUNTED_OP_COUNT];
	uint64 bytes;
} TableCounts;

/* The bits of refusing_writes. */
#define REFUSING_OVER_LIMIT 1U /* for wal.limit.action = read_only */
#define REFUSING_AT_EDGE 2U	   /* for a disk at the edge */
#define REFUSING_UNDER_WAY 4U  /* with the last: statements that have begun may not finish */

typedef struct Shared
{
	LWLock *lock;
	pid_t launcher_pid;
	Latch *launcher_latch;
	Instant launcher_seen;	/* when it last finished a pass, or else when the server started */
	Instant launcher_since; /* when the first launcher started, or 0 */
	bool server_is_dry;		/* only the postmaster writes this, with no lock */
	bool probe_all;			/* a database found no free entry */
	ConditionVariable progress;
	pg_atomic_uint32 changes_committing;  /* transactions about to bump some generation */
	pg_atomic_uint32 refusing_writes;	  /* nonzero if some database may be read-only */
	pg_atomic_uint64 worker_wanted_until; /* an Instant */
	int pipeline_count;					  /* no entry from here on has ever been used */
	int database_count;
	SharedPipeline *pipelines;
	SharedDatabase *databases;
	DiskState disk;
	WalClock wal_clock;
	TableCounters *table_counters;
} Shared;

extern Shared *shared; /* NULL unless preloaded */

#define for_each_shared_pipeline(entry)                                                            \
	for (SharedPipeline *entry = shared->pipelines;                                                \
		 entry < shared->pipelines + shared->pipeline_count; entry++)
#define for_each_shared_database(entry)                                                            \
	for (SharedDatabase *entry = shared->databases;                                                \
		 entry < shared->databases + shared->database_count; entry++)

/* Sets the hooks that reserve and initialize shared memory, while the library is preloaded. */
extern void shared_install(void);

/* Raises an error unless the library was preloaded. */
extern void shared_require_preload(void);

/*
 * Returns an xid such that it and all later ones began after the changes to the pipeline that the
 * caller can see, and after any break in the pipeline's capture.
 */
extern FullTransactionId shared_xid_after_change(const char *pipeline_id);

/*
 * Returns the end of the WAL, as the position at which jobs begin. A worker that decodes a later
 * commit finds it in last_job_began.
 */
extern XLogRecPtr shared_begin_jobs(const char *pipeline_id);

/*
 * The first says that a manager or a pipeline's worker could not be started for lack of a free
 * background worker, and will be tried again at that time. Until then the second returns true, and
 * snapshot readers give up theirs.
 */
extern void shared_want_worker(Instant next_try);
extern bool shared_worker_is_wanted(void);

/*
 * Finds or adds a table's counters, for the pipeline's worker. If the pool is full, it returns
 * counters in local memory, which nobody reads.
 */
extern TableCounters *table_counters_get(const SharedPipeline *pipeline, Oid table);

/* The TableCounts of all counted tables of a pipeline in this database. */
extern List *table_counters_read(const char *pipeline_id);

/*
 * Frees the counters of dropped tables. The pipeline's worker calls it in a transaction, before it
 * has asked for any counters.
 */
extern void table_counters_forget_dropped(const SharedPipeline *pipeline);

/* Only the pipeline's worker adds to its counters, so this needs no locked instruction. */
static inline void
counter_add(pg_atomic_uint64 *counter, uint64 amount)
{
	pg_atomic_write_u64(counter, pg_atomic_read_u64(counter) + amount);
}

/* Counts a record. A tombstone, whose op is 0, adds its bytes but is not an event. */
static inline void
table_counters_count(TableCounters *counters, char op, uint64 bytes)
{
	for (size_t i = 0; i < COUNTED_OP_COUNT; i++)
		if (op == COUNTED_OPS[i])
			counter_add(&counters->events[i], 1);
	counter_add(&counters->bytes, bytes);
}

/* A caller of the functions below holds the lock, exclusively if they change anything. */

extern SharedPipeline *shared_find_pipeline(Oid database, const char *id);
extern SharedDatabase *shared_find_database(Oid database);
extern bool shared_has_room_for_pipeline(void);

/* These find or add an entry, and return NULL if there is no room. */
extern SharedPipeline *shared_add_pipeline(const char *id, const char *name, const char *slot_name);
extern SharedDatabase *shared_add_database(Oid database);

/* Has the database's manager read the catalog again, and has one started if need be. */
extern void shared_notify_manager(Oid database);
extern void shared_wake_launcher(void);

/* Frees the entries of a database and of all its pipelines. */
extern void shared_forget_database(Oid database);

#endif

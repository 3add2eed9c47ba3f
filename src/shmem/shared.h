/*
 * shared.h
 *		Shared memory: which pipelines and managers are alive, and what they are doing.
 *
 * The catalog says what should run and what has failed; this holds only what is lost, harmlessly,
 * at a restart. One lock guards everything that is not atomic.
 */
#ifndef OUTBOX_CDC_SHMEM_SHARED_H
#define OUTBOX_CDC_SHMEM_SHARED_H

#include "access/transam.h"
#include "access/xlogdefs.h"
#include "port/atomics.h"
#include "storage/condition_variable.h"
#include "storage/latch.h"
#include "storage/lwlock.h"

#include "common/clock.h"
#include "common/note.h"
#include "common/wal_limits.h"
#include "protocol/broker_figures.h"
#include "shmem/disk.h"
#include "shmem/poison_notes.h"

#define PIPELINE_ID_SIZE 37
#define TOO_MANY_PIPELINES_HINT "Raise outbox_cdc.max_pipelines and restart the server."

typedef enum Phase
{
	PHASE_STARTING,
	PHASE_STREAMING,
	PHASE_RETRYING,
} Phase;

/* Of the snapshot job that Kafka last acknowledged rows of. */
typedef struct SnapshotProgress
{
	int64 job; /* or 0 */
	int64 rows_read;
	int64 rows_sent;
	double rows_per_second;
} SnapshotProgress;

typedef struct LiveStatus
{
	Phase phase;
	Instant starting_since; /* or since the slot was created, if that is later */
	int64 revision;			/* that the worker runs */
	pid_t worker_pid;
	pid_t publisher_pid;
	Note obstacle; /* what holds the pipeline up now */
	Note snapshot_obstacle;
	SnapshotProgress snapshot;
	char last_error[NOTE_TEXT_SIZE];
	XLogRecPtr known_lsn; /* the offset, or without one the slot's position, as last seen */
	int64 errors;		  /* that ended a worker */
	int broker_count;
	BrokerFigures brokers[MAX_REPORTED_BROKERS];
} LiveStatus;

typedef struct GuardState
{
	WalLimits limits;  /* kept up to date by the manager */
	bool over_limit;   /* from passing the limit until back under a part of it */
	int64 judged_size; /* the limit that this was found for */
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

static inline bool
guard_verdict_is_current(const GuardState *guard)
{
	return guard->judged_size == guard->limits.limit_size;
}

static inline bool
guard_refuses_writes(const GuardState *guard)
{
	return guard->over_limit && guard->limits.action == LIMIT_READ_ONLY;
}

/* What a worker has left for its manager to store, and waits for. */
typedef enum Offer
{
	OFFER_NONE,
	OFFER_LETTER, /* in its scratch file */
	OFFER_PROBLEM,
} Offer;

/* An entry is not freed while it has a worker. */
typedef struct SharedPipeline
{
	Oid database; /* invalid in a free entry */
	char id[PIPELINE_ID_SIZE];
	NameData name;
	NameData slot_name;
	bool uncommitted; /* holds the name for a cdc_create() that is in progress */
	Latch *worker_latch;
	LiveStatus status;
	GuardState guard;
	PoisonNotes poison;
	Offer offer;
	ProblemNote offered_problem;
	XLogRecPtr offer_stored_by;			/* the manager has committed it, before this position */
	bool restart_is_planned;			/* by the last worker, so the next needs no backoff */
	FullTransactionId xid_after_change; /* the next xid, after the last change or gap */
	uint32 worker_generation;			/* that the latest worker began with */

	pg_atomic_uint32 generation;	/* grows when a change to the pipeline commits */
	pg_atomic_uint64 latest_commit; /* the end of some recent commit in the database */
	pg_atomic_uint64 awaited_lsn;	/* someone is waiting for the slot to get here */
	pg_atomic_uint64 heartbeat;		/* when the worker last served its publisher */
	pg_atomic_uint64 events_published;
	pg_atomic_uint64 bytes_published;
	pg_atomic_uint64 rejected_messages;
	pg_atomic_uint64 kafka_transactions;
	pg_atomic_uint64 transaction_splits;
} SharedPipeline;

/* The launcher keeps a manager running for each. A manager with no pipelines frees its entry. */
typedef struct SharedDatabase
{
	Oid database; /* invalid in a free entry */
	pid_t manager_pid;
	Latch *manager_latch;
	Instant manager_seen;  /* when it last finished a pass, or else when it was first wanted */
	uint64 changes;		   /* grows whenever the manager should read the catalog again */
	bool has_pipelines;	   /* false while the manager is only a probe */
	bool no_free_worker;   /* the last attempt to start the manager failed */
	pid_t held_by;		   /* this backend needs the database to itself */
	Instant penalty_until; /* only its managers use this, so it needs no lock */
} SharedDatabase;

/* The bits of refusing_writes. */
#define REFUSING_OVER_LIMIT 1U
#define REFUSING_AT_EDGE 2U

typedef struct Shared
{
	LWLock *lock;
	pid_t launcher_pid;
	Latch *launcher_latch;
	Instant launcher_seen;	/* when it last finished a pass, or else when the server started */
	Instant launcher_since; /* when the first launcher started, or 0 */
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
	struct WalClock *wal_clock;
	struct TableCounters *table_counters;
} Shared;

extern Shared *shared; /* NULL unless preloaded */

#define for_each_shared_pipeline(entry)                                                            \
	for (SharedPipeline *entry = shared->pipelines;                                                \
		 entry < shared->pipelines + shared->pipeline_count; entry++)
#define for_each_shared_database(entry)                                                            \
	for (SharedDatabase *entry = shared->databases;                                                \
		 entry < shared->databases + shared->database_count; entry++)

extern void shared_install(void);
extern void shared_require_preload(void);

/*
 * An xid from which on all transactions began after the changes to a pipeline that the caller has
 * seen, and after any break in its capture.
 */
extern FullTransactionId shared_xid_after_change(const char *pipeline_id);

/*
 * A manager or a pipeline's worker has found no free background worker, and will try again then.
 * Snapshot readers give theirs up meanwhile.
 */
extern void shared_want_worker(Instant next_try);
extern bool shared_worker_is_wanted(void);

/* The caller of the following holds the lock, exclusively if they change anything. */

extern SharedPipeline *shared_find_pipeline(Oid database, const char *id);
extern SharedDatabase *shared_find_database(Oid database);
extern bool shared_has_room_for_pipeline(void);

/* These find or add an entry, and return NULL if there is no room. */
extern SharedPipeline *shared_add_pipeline(const char *id, const char *name, const char *slot_name);
extern SharedDatabase *shared_add_database(Oid database);

/* Has the database's manager read the catalog again, and has one started if need be. */
extern void shared_notify_manager(Oid database);
extern void shared_wake_launcher(void);
extern void shared_forget_database(Oid database);

#endif

/*
 * pipeline.h
 *		A pipeline as the catalog describes it: its rows in outbox_cdc.pipeline and progress.
 */
#ifndef OUTBOX_CDC_CATALOG_PIPELINE_H
#define OUTBOX_CDC_CATALOG_PIPELINE_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"
#include "utils/uuid.h"

#include "common/reason.h"
#include "options/options.h"

/* Leaves room for the prefix of its slot and publication. */
#define PIPELINE_NAME_MAX (NAMEDATALEN - 1 - 4)
#define PIPELINE_NAME_ALPHABET "abcdefghijklmnopqrstuvwxyz0123456789_"

/* What the user wants the pipeline to do. */
typedef enum PipelineGoal
{
	GOAL_RUNNING,
	GOAL_PAUSED,
	GOAL_FINISHED, /* snapshot.mode=initial_only has sent its rows */
	GOAL_DROPPED,
} PipelineGoal;

/* The action that an operator has given to cdc_resolve(). The next start of a worker uses it up. */
typedef enum Resolution
{
	RESOLVE_NOTHING,
	RESOLVE_TRUST_OFFSET,
	RESOLVE_TRUST_SLOT,
	RESOLVE_ACCEPT_GAP,
	RESOLVE_RESNAPSHOT,
	RESOLVE_ADOPT,
	RESOLVE_FORCE_ADOPT,
} Resolution;

extern const char *const resolution_names[]; /* the first is NULL */

/* Why a pipeline stopped until an operator acts. */
typedef struct Failure
{
	const char *reason;
	const char *message;
	const char *hint;
	const char *event_id;

	/* The xid that wrote the event's outbox row: "0" if there is no row, NULL if not known. */
	const char *row_xid;

	/* More about the event, each NULL if it is not known. The table is an OID, the sizes bytes. */
	const char *table;
	const char *topic;
	const char *size;
	const char *limit;
} Failure;

typedef struct Pipeline
{
	const char *name;
	const char *id; /* a UUID, which tells apart pipelines that had the same name */
	Oid owner; /* invalid unless it has been given to a role, which may since have been dropped */
	PipelineGoal goal;
	TimestampTz goal_since; /* 0 until the goal has changed */
	int64 revision;			/* grows with every change that a user makes */
	const char *changed_by;
	const char *slot_name;
	const char *publication_name;
	bool owns_publication;
	bool has_publication;
	Jsonb *settings; /* unchecked, so that a bad one cannot prevent status or repair */
	WalLimits wal;	 /* copied from the settings when those were checked */

	XLogRecPtr start_lsn; /* invalid until the slot has existed */
	XLogRecPtr known_lsn; /* how far delivery had got when a worker last started or failed */
	uint32 epoch;
	const char *offset_topic; /* NULL until an offset has been stored there */
	XLogRecPtr set_offset;	  /* if valid, it counts instead of the position in Kafka */
	Resolution resolution;
	Failure *failure;		  /* of this revision, or NULL */
	Failure *former_failure;  /* of an earlier one, until a worker has started again */
	bool names_checked;		  /* every name that its options hide has been found to exist */
	Reason slot_replaced_for; /* how the last slot was lost, until the gap is accepted */
	XLogRecPtr offset_limit;  /* if valid, no offset that this server has written is beyond it */
	bool has_spool;			  /* true even if the spool's own row has been lost */
	bool is_moving;			  /* from cdc_move() until a worker has reached the new cluster */
	bool is_dry;			  /* outbox_cdc.dry_run was on when this was read */
	Oid dry_run_in;			  /* the database of a dry run whose gap is yet to be recorded */
	bool awaits_update;		  /* the catalog is of an older version than the library */
} Pipeline;

/* The pipelines of this database, by name; none if the extension is not installed. */
extern List *pipeline_list(void);

/* These return NULL if there is no such pipeline. */
extern Pipeline *pipeline_find(const char *name);
extern Pipeline *pipeline_with_id(List *pipelines, const char *id);

/* Raises an error if there is none, or if it is being dropped. */
extern Pipeline *pipeline_get(const char *name);

extern const pg_uuid_t *pipeline_uuid(const Pipeline *pipeline);

/* Checks the settings anew at each call, and raises an error if one is bad. */
extern Options *pipeline_options(const Pipeline *pipeline);

/* The value of slot.name. The slot has another name if another database had taken that one. */
extern const char *pipeline_wanted_slot_name(const Pipeline *pipeline);

/* Whether it has stopped because its namesake in another database has its topics. */
extern bool pipeline_lost_topics(const Pipeline *pipeline);

/* Whether the pipeline is to have a worker that streams. */
extern bool pipeline_should_run(const Pipeline *pipeline);

/* The name of the pipeline that created a publication, or NULL. */
extern const char *pipeline_owning_publication(const char *publication_name);

/* RESOLVE_NOTHING for NULL or an unknown name. Ignores case. */
extern Resolution resolution_from_name(const char *name);

/* As pipeline_find() and pipeline_get(), after waiting for any transaction that is changing it. */
extern Pipeline *pipeline_find_locked(const char *name);
extern Pipeline *pipeline_lock(const char *name);

/*
 * Whether outbox_cdc.pipeline has a row with this publication, or any row if the name is NULL.
 * Unlike the functions above, this also sees a pipeline that is half restored.
 */
extern bool pipeline_row_exists(const char *publication_name);

/* Adds a pipeline that has no options yet. Only the slot's and publication's names are taken. */
extern Pipeline *pipeline_insert(const char *name, const Options *options, bool owns_publication,
								 const char *role);

/* Counts a change by this role, in the catalog and in the struct. That ends any failure. */
extern void pipeline_begin_revision(Pipeline *pipeline, const char *role);

/*
 * Does nothing if the pipeline has had another revision since it was read, so that a worker cannot
 * overrule a user. That cannot happen to a caller of pipeline_lock().
 */
extern void pipeline_store_goal(const Pipeline *pipeline, PipelineGoal goal);

/* Merges checked changes into the stored options. A null value removes its option. */
extern void pipeline_store_options(const Pipeline *pipeline, Jsonb *changes,
								   const WalLimits *limits);

/* Only for a pipeline that is being created. */
extern void pipeline_store_slot_name(const Pipeline *pipeline, const char *slot_name);

/* An invalid role leaves it with no owner. */
extern void pipeline_store_owner(const Pipeline *pipeline, Oid role);

/*
 * Deletes a pipeline with its rows in all other tables, and drops the publication that it made.
 * Returns false if it was gone already.
 */
extern bool pipeline_delete(const char *id);

/*
 * The pipelines that are being dropped or whose publication is gone, also if they are half
 * restored. They have only id, slot_name and goal.
 */
extern List *pipeline_list_abandoned(void);

#endif

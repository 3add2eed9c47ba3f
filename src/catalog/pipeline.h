/*
 * pipeline.h
 *		A pipeline as the catalog describes it.
 */
#ifndef OUTBOX_CDC_CATALOG_PIPELINE_H
#define OUTBOX_CDC_CATALOG_PIPELINE_H

#include "access/xlogdefs.h"
#include "utils/uuid.h"

#include "options/options.h"

/* Leaves room for the prefix of its slot and publication. */
#define PIPELINE_NAME_MAX (NAMEDATALEN - 1 - 4)
#define PIPELINE_NAME_ALPHABET "abcdefghijklmnopqrstuvwxyz0123456789_"

typedef enum PipelineGoal
{
	GOAL_RUNNING,
	GOAL_PAUSED,
	GOAL_FINISHED, /* snapshot.mode=initial_only has sent its rows */
	GOAL_DROPPED,
} PipelineGoal;

/* An operator's answer to a stop, good for one start. */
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

	/* That wrote the event's outbox row: "0" if it has none, NULL if that is not known. */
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
	PipelineGoal goal;
	int64 revision; /* grows with every change that a user makes */
	const char *changed_by;
	const char *slot_name;
	const char *publication_name;
	bool owns_publication;
	bool has_publication;
	Jsonb *settings; /* unchecked, so that a bad one cannot prevent status or repair */
	WalLimits wal;	 /* copied from them when they were checked */

	XLogRecPtr start_lsn; /* invalid until the slot has existed */
	XLogRecPtr known_lsn; /* how far delivery had got when a worker last started or failed */
	uint32 epoch;
	const char *offset_topic; /* NULL until an offset has been stored there */
	XLogRecPtr set_offset;	  /* if valid, it counts instead of the position in Kafka */
	Resolution resolution;
	Failure *failure;		 /* of this revision, or NULL */
	Failure *former_failure; /* of an earlier one, until a worker has started again */
	bool awaits_update;		 /* the catalog is of an older version than the library */
} Pipeline;

/* The pipelines of this database, by name; none if the extension is not installed. */
extern List *pipeline_list(void);

/* NULL if there is none. */
extern Pipeline *pipeline_find(const char *name);
extern Pipeline *pipeline_with_id(List *pipelines, const char *id);

/* Raises an error if there is none, or if it is being dropped. */
extern Pipeline *pipeline_get(const char *name);

extern const pg_uuid_t *pipeline_uuid(const Pipeline *pipeline);
extern Options *pipeline_options(const Pipeline *pipeline);
extern bool pipeline_should_run(const Pipeline *pipeline);

/* The name of the pipeline that created a publication, or NULL. */
extern const char *pipeline_owning_publication(const char *publication_name);

/* RESOLVE_NOTHING for NULL or an unknown name. Ignores case. */
extern Resolution resolution_from_name(const char *name);

extern Jsonb *jsonb_from_text(const char *text);

#endif

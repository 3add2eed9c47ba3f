/*
 * pipeline.h
 *		A pipeline as the catalog describes it.
 */
#ifndef OUTBOX_CDC_PIPELINE_H
#define OUTBOX_CDC_PIPELINE_H

#include "access/xlogdefs.h"

#include "config/options.h"

typedef enum PipelineGoal
{
	GOAL_RUNNING,
	GOAL_PAUSED,
	GOAL_DROPPED,
} PipelineGoal;

/* Why a pipeline stopped until an operator acts. */
typedef struct Failure
{
	const char *reason;
	const char *message;
	const char *hint;
	const char *event_id;
} Failure;

typedef struct Pipeline
{
	const char *name;
	const char *id; /* a UUID, which tells apart pipelines that had the same name */
	PipelineGoal goal;
	int64 revision; /* grows with every change that a user makes */
	const char *slot_name;
	const char *publication_name;
	bool owns_publication;
	Jsonb *settings;	  /* unchecked, so that a bad one cannot prevent status or repair */
	XLogRecPtr start_lsn; /* invalid until the slot has existed */
	uint32 epoch;
	Failure *failure; /* of this revision, or NULL */
} Pipeline;

/* The pipelines of this database, by name; none if the extension is not installed. */
extern List *pipeline_list(void);

/* NULL if there is none. */
extern Pipeline *pipeline_find(const char *name);
extern Pipeline *pipeline_with_id(List *pipelines, const char *id);

/* Raises an error if there is none, or if it is being dropped. */
extern Pipeline *pipeline_get(const char *name);

extern Options *pipeline_options(const Pipeline *pipeline);
extern bool pipeline_should_run(const Pipeline *pipeline);

/* The name of the pipeline that created a publication, or NULL. */
extern const char *pipeline_owning_publication(const char *publication_name);

extern void pipeline_record_start(const Pipeline *pipeline, XLogRecPtr start_lsn);
extern void pipeline_record_failure(const Pipeline *pipeline, const Failure *failure);

extern Jsonb *jsonb_from_text(const char *text);

#endif

/*
 * pipeline.c
 *		Reads pipelines from the catalog, and records what their workers find out.
 *
 * Users write outbox_cdc.pipeline and workers write outbox_cdc.progress, so that a user's open
 * transaction never holds a row that a worker needs. A pipeline exists only once it has both
 * rows: half restored from a dump, it would look as if it had never had a slot.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "config/catalog.h"
#include "config/pipeline.h"

#define SELECT_PIPELINES                                                                           \
	"SELECT p.name, p.id, p.goal, p.revision, p.slot_name, p.publication_name,"                    \
	"       p.owns_publication, p.options, s.start_lsn, s.epoch,"                                  \
	"       s.failed_revision = p.revision, s.failure_reason, s.failure_message,"                  \
	"       s.failure_hint, s.failure_event"                                                       \
	"  FROM outbox_cdc.pipeline p JOIN outbox_cdc.progress s ON s.pipeline = p.id"

Jsonb *
jsonb_from_text(const char *text)
{
	return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));
}

static PipelineGoal
goal_from_text(const char *text)
{
	if (strcmp(text, "running") == 0)
		return GOAL_RUNNING;
	return strcmp(text, "paused") == 0 ? GOAL_PAUSED : GOAL_DROPPED;
}

static Pipeline *
pipeline_from_row(char **column)
{
	Pipeline *pipeline = palloc0(sizeof(Pipeline));

	pipeline->name = *column++;
	pipeline->id = *column++;
	pipeline->goal = goal_from_text(*column++);
	pipeline->revision = pg_strtoint64(*column++);
	pipeline->slot_name = *column++;
	pipeline->publication_name = *column++;
	pipeline->owns_publication = bool_from_text(*column++);
	pipeline->settings = jsonb_from_text(*column++);
	pipeline->start_lsn = lsn_from_text(*column++);
	pipeline->epoch = pg_strtoint32(*column++);
	if (bool_from_text(*column++))
	{
		pipeline->failure = palloc(sizeof(Failure));
		pipeline->failure->reason = *column++;
		pipeline->failure->message = *column++;
		pipeline->failure->hint = *column++;
		pipeline->failure->event_id = *column;
	}
	return pipeline;
}

List *
pipeline_list(void)
{
	List *pipelines = NIL;
	List *rows = catalog_is_installed() ? catalog_run(SELECT_PIPELINES " ORDER BY p.name") : NIL;
	ListCell *cell;

	foreach (cell, rows)
		pipelines = lappend(pipelines, pipeline_from_row(lfirst(cell)));
	return pipelines;
}

Pipeline *
pipeline_find(const char *name)
{
	List *rows =
		catalog_is_installed() ? catalog_run(SELECT_PIPELINES " WHERE p.name = $1", name) : NIL;

	return rows ? pipeline_from_row(linitial(rows)) : NULL;
}

Pipeline *
pipeline_with_id(List *pipelines, const char *id)
{
	ListCell *cell;

	foreach (cell, pipelines)
		if (strcmp(((Pipeline *) lfirst(cell))->id, id) == 0)
			return lfirst(cell);
	return NULL;
}

Pipeline *
pipeline_get(const char *name)
{
	Pipeline *pipeline = pipeline_find(name);

	if (pipeline == NULL || pipeline->goal == GOAL_DROPPED)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("pipeline \"%s\" does not exist", name),
				pipeline ? errdetail("It is being dropped.") : 0,
				errhint("SELECT name FROM cdc_status() lists the pipelines of this database."));
	return pipeline;
}

Options *
pipeline_options(const Pipeline *pipeline)
{
	return options_for_pipeline(pipeline->name, settings_from_jsonb(pipeline->settings));
}

bool
pipeline_should_run(const Pipeline *pipeline)
{
	return pipeline->goal == GOAL_RUNNING && pipeline->failure == NULL;
}

const char *
pipeline_owning_publication(const char *publication_name)
{
	List *pipelines = pipeline_list();
	ListCell *cell;

	foreach (cell, pipelines)
	{
		const Pipeline *pipeline = lfirst(cell);

		if (pipeline->owns_publication && strcmp(pipeline->publication_name, publication_name) == 0)
			return pipeline->name;
	}
	return NULL;
}

void
pipeline_record_start(const Pipeline *pipeline, XLogRecPtr start_lsn)
{
	catalog_run("UPDATE outbox_cdc.progress SET start_lsn = $2::pg_lsn WHERE pipeline = $1::uuid",
				pipeline->id, lsn_to_text(start_lsn));
}

void
pipeline_record_failure(const Pipeline *pipeline, const Failure *failure)
{
	catalog_run("UPDATE outbox_cdc.progress"
				"   SET failed_revision = $2::bigint, failure_reason = $3, failure_message = $4,"
				"       failure_hint = $5, failure_event = $6"
				" WHERE pipeline = $1::uuid",
				pipeline->id, psprintf(INT64_FORMAT, pipeline->revision), failure->reason,
				failure->message, failure->hint, failure->event_id);
}

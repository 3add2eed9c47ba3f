/*
 * pipeline.c
 *		Reads pipelines from the catalog.
 *
 * A pipeline exists only once it has its row of progress too: half restored from a dump, it would
 * look as if it had never had a slot.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/pipeline.h"
#include "catalog/query.h"
#include "common/guc.h"

#define SELECT_PIPELINES                                                                           \
	"SELECT p.name, p.id, p.goal, p.revision, p.changed_by, p.slot_name, p.publication_name,"      \
	"       p.owns_publication, p.options, p.wal_warn_size, p.wal_limit_size, p.wal_limit_action," \
	"       p.publication_name IN (SELECT pubname FROM pg_publication),"                           \
	"       s.start_lsn, s.known_lsn, s.epoch, s.offset_topic, s.set_offset, s.resolution,"        \
	"       s.failed_revision = p.revision, s.failure_reason, s.failure_message,"                  \
	"       s.failure_hint, s.failure_event, s.failure_row_xid, s.failure_table::oid,"             \
	"       s.failure_topic, s.failure_size, s.failure_limit"                                      \
	"  FROM outbox_cdc.pipeline p JOIN outbox_cdc.progress s ON s.pipeline = p.id"

const char *const resolution_names[] = {
	[RESOLVE_NOTHING] = NULL,
	[RESOLVE_TRUST_OFFSET] = "trust_offset",
	[RESOLVE_TRUST_SLOT] = "trust_slot",
	[RESOLVE_ACCEPT_GAP] = "accept_gap",
	[RESOLVE_RESNAPSHOT] = "resnapshot",
	[RESOLVE_ADOPT] = "adopt",
	[RESOLVE_FORCE_ADOPT] = "force_adopt",
};

Resolution
resolution_from_name(const char *name)
{
	for (size_t i = RESOLVE_NOTHING + 1; name != NULL && i < lengthof(resolution_names); i++)
		if (pg_strcasecmp(name, resolution_names[i]) == 0)
			return (Resolution) i;
	return RESOLVE_NOTHING;
}

Jsonb *
jsonb_from_text(const char *text)
{
	/* The parser leaves kilobytes of garbage, which would stay for each of thousands of tables. */
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc JSON", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	Datum parsed = DirectFunctionCall1(jsonb_in, CStringGetDatum(text));
	Jsonb *copy;

	MemoryContextSwitchTo(previous);
	copy = DatumGetJsonbPCopy(parsed);
	MemoryContextDelete(scratch);
	return copy;
}

static PipelineGoal
goal_from_text(const char *text)
{
	if (strcmp(text, "running") == 0)
		return GOAL_RUNNING;
	if (strcmp(text, "finished") == 0)
		return GOAL_FINISHED;
	return strcmp(text, "paused") == 0 ? GOAL_PAUSED : GOAL_DROPPED;
}

static Pipeline *
pipeline_from_row(char **column)
{
	Pipeline *pipeline = palloc0(sizeof(Pipeline));

	pipeline->awaits_update = !catalog_is_current();
	pipeline->name = *column++;
	pipeline->id = *column++;
	pipeline->goal = goal_from_text(*column++);
	pipeline->revision = pg_strtoint64(*column++);
	pipeline->changed_by = *column++;
	pipeline->slot_name = *column++;
	pipeline->publication_name = *column++;
	pipeline->owns_publication = bool_from_text(*column++);
	pipeline->settings = jsonb_from_text(*column++);
	pipeline->wal.warn_size = pg_strtoint64(*column++);
	pipeline->wal.limit_size = pg_strtoint64(*column++);
	pipeline->wal.action = pg_strtoint32(*column++);
	pipeline->has_publication = bool_from_text(*column++);
	pipeline->start_lsn = lsn_from_text(*column++);
	pipeline->known_lsn = lsn_from_text(*column++);
	pipeline->epoch = pg_strtoint32(*column++);
	pipeline->offset_topic = *column++;
	pipeline->set_offset = lsn_from_text(*column++);
	pipeline->resolution = resolution_from_name(*column++);
	if (*column != NULL)
	{
		Failure *failure = palloc(sizeof(Failure));

		if (bool_from_text(*column++))
			pipeline->failure = failure;
		else
			pipeline->former_failure = failure;
		failure->reason = *column++;
		failure->message = *column++;
		failure->hint = *column++;
		failure->event_id = *column++;
		failure->row_xid = *column++;
		failure->table = *column++;
		failure->topic = *column++;
		failure->size = *column++;
		failure->limit = *column;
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

const pg_uuid_t *
pipeline_uuid(const Pipeline *pipeline)
{
	return DatumGetUUIDP(DirectFunctionCall1(uuid_in, CStringGetDatum(pipeline->id)));
}

Options *
pipeline_options(const Pipeline *pipeline)
{
	return options_for_pipeline(pipeline->name, settings_from_jsonb(pipeline->settings));
}

bool
pipeline_should_run(const Pipeline *pipeline)
{
	return pipelines_enabled && pipeline->goal == GOAL_RUNNING && pipeline->failure == NULL &&
		   !pipeline->awaits_update;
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

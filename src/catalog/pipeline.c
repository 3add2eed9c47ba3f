/*
 * pipeline.c
 *		Reads pipelines from the catalog, and writes outbox_cdc.pipeline.
 *
 * A pipeline exists only once it has its row in outbox_cdc.progress too. Half restored from a dump,
 * it would look as if it had never had a slot.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "catalog/pipeline.h"
#include "catalog/query.h"
#include "common/guc.h"
#include "common/text.h"
#include "options/given_topics.h"
#include "shmem/dry_run.h"

/* The stars also suit a catalog that awaits its update and lacks the newer columns. */
#define SELECT_PIPELINES                                                                           \
	"SELECT p.*, s.*, s.failure_table::oid AS failure_table_oid,"                                  \
	"       p.publication_name IN (SELECT pubname FROM pg_publication) AS has_publication"         \
	"  FROM outbox_cdc.pipeline p JOIN outbox_cdc.progress s ON s.pipeline = p.id"

static const char *const goal_names[] = {
	[GOAL_RUNNING] = "running",
	[GOAL_PAUSED] = "paused",
	[GOAL_FINISHED] = "finished",
	[GOAL_DROPPED] = "dropped",
};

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
	return Max(word_index(name, resolution_names, lengthof(resolution_names)), RESOLVE_NOTHING);
}

static Failure *
failure_from_row(const CatalogRow *row)
{
	Failure *failure = palloc(sizeof(Failure));

	failure->reason = row_get_text(row, "failure_reason");
	failure->message = row_get_text(row, "failure_message");
	failure->hint = row_get_text(row, "failure_hint");
	failure->event_id = row_get_text(row, "failure_event");
	failure->row_xid = row_get_text(row, "failure_row_xid");
	failure->table = row_get_text(row, "failure_table_oid");
	failure->topic = row_get_text(row, "failure_topic");
	failure->size = row_get_text(row, "failure_size");
	failure->limit = row_get_text(row, "failure_limit");
	return failure;
}

static Pipeline *
pipeline_from_row(const CatalogRow *row, bool awaits_update)
{
	Pipeline *pipeline = palloc0(sizeof(Pipeline));

	pipeline->name = row_get_text(row, "name");
	pipeline->id = row_get_text(row, "id");
	pipeline->goal = word_index(row_get_text(row, "goal"), goal_names, lengthof(goal_names));
	pipeline->revision = row_get_int(row, "revision");
	pipeline->changed_by = row_get_text(row, "changed_by");
	pipeline->slot_name = row_get_text(row, "slot_name");
	pipeline->publication_name = row_get_text(row, "publication_name");
	pipeline->owns_publication = row_get_bool(row, "owns_publication");
	pipeline->has_publication = row_get_bool(row, "has_publication");
	pipeline->settings = row_get_jsonb(row, "options");
	pipeline->wal.warn_size = row_get_int(row, "wal_warn_size");
	pipeline->wal.limit_size = row_get_int(row, "wal_limit_size");
	pipeline->wal.action = (int) row_get_int(row, "wal_limit_action");
	pipeline->start_lsn = row_get_lsn(row, "start_lsn");
	pipeline->known_lsn = row_get_lsn(row, "known_lsn");
	pipeline->epoch = (uint32) row_get_int(row, "epoch");
	pipeline->offset_topic = row_get_text(row, "offset_topic");
	pipeline->set_offset = row_get_lsn(row, "set_offset");
	pipeline->resolution = resolution_from_name(row_get_text(row, "resolution"));
	if (row_get_int(row, "failed_revision") == pipeline->revision)
		pipeline->failure = failure_from_row(row);
	else if (!row_get_datum(row, "failed_revision").isnull)
		pipeline->former_failure = failure_from_row(row);

	pipeline->is_dry = dry_run_is_on();

	/* The columns below are new in version 0.2. */
	pipeline->awaits_update = awaits_update;
	if (awaits_update)
		return pipeline;
	pipeline->wal.spool_after_size = row_get_int(row, "spool_after_size");
	pipeline->wal.spool_max_size = row_get_int(row, "spool_max_size");
	pipeline->owner = row_get_oid(row, "owner");
	pipeline->goal_since = row_get_timestamp(row, "goal_since");
	pipeline->names_checked = row_get_bool(row, "names_checked");
	pipeline->slot_replaced_for = reason_from_code(row_get_text(row, "slot_replaced_for"));
	pipeline->has_spool = row_get_bool(row, "has_spool");
	pipeline->offset_limit = row_get_lsn(row, "offset_limit");
	pipeline->dry_run_in = row_get_oid(row, "dry_run_in");
	pipeline->is_moving = row_get_bool(row, "is_moving");
	return pipeline;
}

List *
pipeline_list(void)
{
	List *rows = catalog_is_installed() ? catalog_run(SELECT_PIPELINES " ORDER BY p.name") : NIL;
	bool awaits_update = rows != NIL && !catalog_is_current();
	ListCell *cell;

	foreach (cell, rows)
		lfirst(cell) = pipeline_from_row(lfirst(cell), awaits_update);
	return rows;
}

Pipeline *
pipeline_find(const char *name)
{
	List *rows =
		catalog_is_installed() ? catalog_run(SELECT_PIPELINES " WHERE p.name = $1", name) : NIL;

	return rows ? pipeline_from_row(linitial(rows), !catalog_is_current()) : NULL;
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

static Pipeline *
require_existing(const char *name, Pipeline *pipeline)
{
	if (pipeline == NULL || pipeline->goal == GOAL_DROPPED)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("pipeline \"%s\" does not exist", name),
				pipeline ? errdetail("It is being dropped.") : 0,
				errhint("SELECT name FROM cdc_status() lists the pipelines of this database."));
	return pipeline;
}

Pipeline *
pipeline_get(const char *name)
{
	return require_existing(name, pipeline_find(name));
}

const pg_uuid_t *
pipeline_uuid(const Pipeline *pipeline)
{
	return DatumGetUUIDP(DirectFunctionCall1(uuid_in, CStringGetDatum(pipeline->id)));
}

Options *
pipeline_options(const Pipeline *pipeline)
{
	List *settings = settings_from_jsonb(pipeline->settings);
	Options *options = options_for_pipeline(pipeline->name, settings);

	if (OidIsValid(pipeline->owner))
		given_topics_confine(options, settings);
	return options;
}

const char *
pipeline_wanted_slot_name(const Pipeline *pipeline)
{
	const Setting *given = settings_find(settings_from_jsonb(pipeline->settings), "slot.name");

	return given ? given->value : options_for_pipeline(pipeline->name, NIL)->slot_name;
}

bool
pipeline_lost_topics(const Pipeline *pipeline)
{
	return pipeline->failure != NULL &&
		   reason_from_code(pipeline->failure->reason) == REASON_TOPICS_IN_USE;
}

bool
pipeline_should_run(const Pipeline *pipeline)
{
	return pipelines_enabled && pipeline->goal == GOAL_RUNNING && pipeline->failure == NULL &&
		   !pipeline->awaits_update && !pipeline->is_dry;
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

/* The transaction that we wait for may delete the row, and insert another with the same name. */
Pipeline *
pipeline_find_locked(const char *name)
{
	const Pipeline *seen;

	while ((seen = pipeline_find(name)) != NULL)
		if (catalog_run("SELECT FROM outbox_cdc.pipeline WHERE id = $1::uuid FOR NO KEY UPDATE",
						seen->id) != NIL)
			return pipeline_find(name);
	return NULL;
}

Pipeline *
pipeline_lock(const char *name)
{
	return require_existing(name, pipeline_find_locked(name));
}

bool
pipeline_row_exists(const char *publication_name)
{
	return catalog_run("SELECT FROM outbox_cdc.pipeline WHERE publication_name = $1 OR $1 IS NULL",
					   publication_name) != NIL;
}

Pipeline *
pipeline_insert(const char *name, const Options *options, bool owns_publication, const char *role)
{
	catalog_run("WITH created AS ("
				"  INSERT INTO outbox_cdc.pipeline"
				"         (name, slot_name, publication_name, owns_publication, changed_by)"
				"  VALUES ($1, $2, $3, $4::boolean, $5) RETURNING id)"
				" INSERT INTO outbox_cdc.progress (pipeline, dry_run_in)"
				" SELECT id, nullif($6::oid, 0) FROM created",
				name, options->slot_name, options->publication_name, bool_to_text(owns_publication),
				role, int_to_text(dry_run_is_on() ? MyDatabaseId : InvalidOid));
	return pipeline_get(name);
}

void
pipeline_begin_revision(Pipeline *pipeline, const char *role)
{
	pipeline->revision++;
	pipeline->changed_by = role;
	pipeline->failure = NULL;
	catalog_run("UPDATE outbox_cdc.pipeline SET revision = revision + 1, changed_by = $2"
				" WHERE id = $1::uuid",
				pipeline->id, role);
}

void
pipeline_store_goal(const Pipeline *pipeline, PipelineGoal goal)
{
	catalog_run(psprintf("UPDATE outbox_cdc.pipeline SET goal = $3%s"
						 " WHERE id = $1::uuid AND revision = $2::bigint AND goal <> $3",
						 pipeline->awaits_update ? "" : ", goal_since = clock_timestamp()"),
				pipeline->id, int_to_text(pipeline->revision), goal_names[goal]);
}

void
pipeline_store_options(const Pipeline *pipeline, Jsonb *changes, const WalLimits *limits)
{
	catalog_run(
		"UPDATE outbox_cdc.pipeline"
		"   SET options = jsonb_strip_nulls(options || $2::jsonb), wal_warn_size = $3::bigint,"
		"       wal_limit_size = $4::bigint, wal_limit_action = $5::smallint,"
		"       spool_after_size = $6::bigint, spool_max_size = $7::bigint"
		" WHERE id = $1::uuid",
		pipeline->id, jsonb_to_text(changes), int_to_text(limits->warn_size),
		int_to_text(limits->limit_size), int_to_text(limits->action),
		int_to_text(limits->spool_after_size), int_to_text(limits->spool_max_size));
}

void
pipeline_store_owner(const Pipeline *pipeline, Oid role)
{
	catalog_run("UPDATE outbox_cdc.pipeline SET owner = nullif($2::oid, 0) WHERE id = $1::uuid",
				pipeline->id, int_to_text(role));
}

void
pipeline_store_slot_name(const Pipeline *pipeline, const char *slot_name)
{
	catalog_run("UPDATE outbox_cdc.pipeline SET slot_name = $2 WHERE id = $1::uuid", pipeline->id,
				slot_name);
}

/* If another process has deleted the row, a publication of that name may be a new pipeline's. */
bool
pipeline_delete(const char *id)
{
	List *rows = catalog_run("DELETE FROM outbox_cdc.pipeline WHERE id = $1::uuid RETURNING"
							 " (SELECT pubname FROM pg_publication"
							 "   WHERE pubname = publication_name AND owns_publication) AS own",
							 id);
	const char *publication = rows ? row_get_text(linitial(rows), "own") : NULL;

	if (publication != NULL)
		catalog_run(psprintf("DROP PUBLICATION %s", quote_identifier(publication)));
	return rows != NIL;
}

List *
pipeline_list_abandoned(void)
{
	List *rows = catalog_run("SELECT id, slot_name, goal FROM outbox_cdc.pipeline"
							 " WHERE goal = 'dropped'"
							 "    OR publication_name NOT IN (SELECT pubname FROM pg_publication)");
	ListCell *cell;

	foreach (cell, rows)
	{
		Pipeline *pipeline = palloc0(sizeof(Pipeline));

		pipeline->id = row_get_text(lfirst(cell), "id");
		pipeline->slot_name = row_get_text(lfirst(cell), "slot_name");
		pipeline->goal = row_get_choice(lfirst(cell), "goal", goal_names, GOAL_DROPPED);
		lfirst(cell) = pipeline;
	}
	return rows;
}

/*
 * creation.c
 *		Enters a new pipeline in the catalog.
 */
#include "postgres.h"

#include "catalog/pg_publication.h"
#include "commands/comment.h"
#include "utils/builtins.h"

#include "catalog/all_tables.h"
#include "catalog/query.h"
#include "catalog/snapshot_queue.h"
#include "commands/alter_pipeline.h"
#include "commands/arguments.h"
#include "commands/creation.h"
#include "commands/routing_check.h"
#include "commands/table_checks.h"
#include "commands/tables.h"
#include "monitor/capacity.h"
#include "options/name_list.h"

#define PUBLICATION_COMMENT "the tables of a pipeline of outbox_cdc"

void
creation_require_valid_name(const char *name)
{
	size_t length = strspn(name, PIPELINE_NAME_ALPHABET);

	if (length == 0 || length > PIPELINE_NAME_MAX || name[length] != '\0')
		ereport(
			ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid pipeline name \"%s\"", name),
			errhint("Use 1 to %d lower-case letters, digits and underscores.", PIPELINE_NAME_MAX));
}

static void
require_unused_names(const char *name, const Options *options)
{
	List *pipelines = pipeline_list();
	ListCell *cell;

	foreach (cell, pipelines)
	{
		const Pipeline *other = lfirst(cell);
		const char *hint = other->goal == GOAL_DROPPED
							   ? "That pipeline is being dropped. Commit cdc_drop() and try again."
							   : "Choose another name, or change that pipeline with cdc_alter().";

		if (strcmp(other->name, name) == 0)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("pipeline \"%s\" already exists", name), errhint("%s", hint));
		if (strcmp(other->slot_name, options->slot_name) == 0)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("replication slot \"%s\" belongs to pipeline \"%s\"", other->slot_name,
						   other->name),
					errhint("%s", hint));
		if (other->owns_publication &&
			strcmp(other->publication_name, options->publication_name) == 0)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("publication \"%s\" belongs to pipeline \"%s\"", other->publication_name,
						   other->name),
					errhint("%s", hint));
	}
}

/*
 * A dump of the schema alone, or one by a role that may not read our tables, has a pipeline's
 * publication without the pipeline. Those that 0.1 made have no comment, and are known by the name.
 */
static bool
is_left_over(const char *name, bool named_by_user)
{
	const TableSelection *publication = publication_lookup(name);
	const char *comment;

	if (publication == NULL || publication->operations != 0 ||
		catalog_run("SELECT FROM outbox_cdc.pipeline WHERE publication_name = $1", name) != NIL)
		return false;
	comment = GetComment(publication->publication, PublicationRelationId, 0);
	return comment != NULL ? strcmp(comment, PUBLICATION_COMMENT) == 0 : !named_by_user;
}

/* Returns whether it was created. It precedes the slot, which reads it as of each change. */
static bool
provide_publication(const char *name, bool named_by_user, bool has_tables)
{
	/* Its tables must not be captured unasked, least of all without the masks that they had. */
	if (is_left_over(name, named_by_user))
	{
		ereport(NOTICE, errmsg("replacing publication \"%s\", whose pipeline is gone", name));
		catalog_run(psprintf("DROP PUBLICATION %s", quote_identifier(name)));
	}
	if (publication_lookup(name) == NULL)
	{
		/* See Capture for why it publishes nothing. */
		catalog_run(psprintf("CREATE PUBLICATION %s WITH (publish = '', "
							 "publish_via_partition_root = true)",
							 quote_identifier(name)));
		catalog_run(psprintf("COMMENT ON PUBLICATION %s IS '" PUBLICATION_COMMENT "'",
							 quote_identifier(name)));
		if (named_by_user && !has_tables)
			ereport(NOTICE, errmsg("publication \"%s\" did not exist, and was created empty", name),
					errhint("Add tables with cdc_add_table()."));
		return true;
	}
	if (!named_by_user)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("publication \"%s\" already exists", name),
				errhint("Set publication.name: to that name to use it, or to a new one."));
	return false;
}

static const Pipeline *
insert_pipeline(const char *name, const Options *options, bool owns_publication, Jsonb *settings)
{
	catalog_run("WITH created AS ("
				"  INSERT INTO outbox_cdc.pipeline"
				"         (name, slot_name, publication_name, owns_publication, changed_by)"
				"  VALUES ($1, $2, $3, $4::boolean, $5) RETURNING id)"
				" INSERT INTO outbox_cdc.progress (pipeline) SELECT id FROM created",
				name, options->slot_name, options->publication_name,
				owns_publication ? "true" : "false", calling_role());
	return alter_options(pipeline_get(name), settings);
}

const Pipeline *
creation_begin(const char *name, Jsonb *given, bool has_tables)
{
	List *settings = settings_from_jsonb(given);
	const Options *options;
	const Pipeline *pipeline;
	bool owns_publication;

	creation_require_valid_name(name);
	options = options_for_pipeline(name, settings);
	require_suitable_server();
	require_unused_names(name, options);

	/* Nothing guarded them if the extension was created before the library was preloaded. */
	all_tables_require_ours_unpublished();

	owns_publication =
		provide_publication(options->publication_name, settings_give(settings, "publication.name"),
							has_tables || lists_include_tables(&options->filters));
	pipeline = insert_pipeline(name, options, owns_publication, given);
	reserve_capacity(pipeline);
	return pipeline;
}

void
creation_finish(const Pipeline *pipeline, List *tables, bool with_snapshots)
{
	const Capture *capture = capture_for_pipeline(pipeline);
	List *covered;
	ListCell *cell;

	foreach (cell, tables)
		(void) tables_add(pipeline, capture, lfirst_oid(cell));

	/* In the order given. A user's publication or a list of names may give more. */
	covered = capture_tables(capture);
	routing_check_tables(capture, covered);
	tables_warn_of_unmatched_lists(capture, covered);
	admission_warn_of_missing_identities(capture);
	routing_warn_of_unmatched_columns(settings_from_jsonb(pipeline->settings), covered);
	tables = list_concat_unique_oid(list_concat_unique_oid(NIL, tables), covered);
	foreach (cell, tables)
		if (with_snapshots && list_member_oid(covered, lfirst_oid(cell)))
			snapshot_queue_table(pipeline, capture, lfirst_oid(cell), CAUSE_START, NULL);
}

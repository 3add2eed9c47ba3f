/*
 * lifecycle.c
 *		cdc_create(), cdc_pause(), cdc_resume() and cdc_drop().
 *
 * These only write the catalog, so they roll back like any statement. The background workers act
 * on it after commit.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "api/alter.h"
#include "api/arguments.h"
#include "api/capacity.h"
#include "api/routing_check.h"
#include "api/tables.h"
#include "compat.h"
#include "config/catalog.h"
#include "config/name_list.h"
#include "config/snapshot_queue.h"

/* Leaves room for the prefix of its slot and publication. */
#define PIPELINE_NAME_MAX (NAMEDATALEN - 1 - 4)

SQL_FUNCTION(cdc_create);
SQL_FUNCTION(cdc_pause);
SQL_FUNCTION(cdc_resume);
SQL_FUNCTION(cdc_drop);

static void
require_valid_name(const char *name)
{
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");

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

/* Returns whether it was created. It precedes the slot, which reads it as of each change. */
static bool
provide_publication(const char *name, bool named_by_user, bool has_tables)
{
	if (publication_lookup(name) == NULL)
	{
		/* See Capture for why it publishes nothing. */
		catalog_run(psprintf("CREATE PUBLICATION %s WITH (publish = '', "
							 "publish_via_partition_root = true)",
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

static List *
table_list(ArrayType *array)
{
	List *tables = NIL;
	Datum *elements;
	bool *nulls;
	int count;

	deconstruct_array(array, REGCLASSOID, sizeof(Oid), true, TYPALIGN_INT, &elements, &nulls,
					  &count);
	for (int i = 0; i < count; i++)
	{
		if (nulls[i])
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("the list of tables must not contain nulls"),
					errhint("to_regclass() gives null for a table that does not exist."));
		tables = lappend_oid(tables, DatumGetObjectId(elements[i]));
	}
	return tables;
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

Datum
cdc_create(PG_FUNCTION_ARGS)
{
	const char *name;
	List *tables;
	List *covered;
	List *settings;
	const Options *options;
	const Pipeline *pipeline;
	const Capture *capture;
	bool owns_publication;
	ListCell *cell;

	require_right_to_change(fcinfo);
	name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	tables = table_list(PG_GETARG_ARRAYTYPE_P(1));
	settings = settings_from_jsonb(PG_GETARG_JSONB_P(2));

	require_room_for_tables(list_length(tables));
	require_valid_name(name);
	options = options_for_pipeline(name, settings);
	require_suitable_server();
	require_unused_names(name, options);

	owns_publication =
		provide_publication(options->publication_name, settings_give(settings, "publication.name"),
							tables != NIL || lists_include_tables(&options->filters));
	pipeline = insert_pipeline(name, options, owns_publication, PG_GETARG_JSONB_P(2));
	reserve_capacity(pipeline);
	capture = capture_for_pipeline(pipeline);
	foreach (cell, tables)
		(void) tables_add(pipeline, capture, lfirst_oid(cell));

	/* In the order given. A user's publication or a list of names may give more. */
	covered = capture_tables(capture);
	routing_check_tables(capture, covered);
	tables_warn_of_unmatched_lists(capture, covered);
	routing_warn_of_unmatched_columns(settings, covered);
	tables = list_concat_unique_oid(list_concat_unique_oid(NIL, tables), covered);
	foreach (cell, tables)
		if (list_member_oid(covered, lfirst_oid(cell)))
			(void) snapshot_queue_table(pipeline, capture, lfirst_oid(cell), CAUSE_START, NULL);
	PG_RETURN_VOID();
}

static Datum
set_goal(const Pipeline *pipeline, const char *goal)
{
	catalog_run("UPDATE outbox_cdc.pipeline SET goal = $2 WHERE id = $1::uuid", pipeline->id, goal);
	PG_RETURN_VOID();
}

Datum
cdc_pause(PG_FUNCTION_ARGS)
{
	return set_goal(begin_pipeline_change(fcinfo, ANNOUNCE_PAUSED), "paused");
}

Datum
cdc_resume(PG_FUNCTION_ARGS)
{
	Failure *failure;
	const Pipeline *pipeline = begin_pipeline_repair(fcinfo, &failure);

	snapshot_queue_retry_failed(pipeline);
	if (failure != NULL || pipeline->goal == GOAL_PAUSED)
		snapshot_queue_for_restart(pipeline);
	return set_goal(pipeline, "running");
}

Datum
cdc_drop(PG_FUNCTION_ARGS)
{
	return set_goal(begin_pipeline_change(fcinfo, ANNOUNCE_DROPPED), "dropped");
}

/*
 * ownership.c
 *		What the commands check for a pipeline that has an owner, or for a caller who is that owner.
 *
 * The check of options is all that keeps an owner from those of a superuser. That of tables only
 * brings the error early: publication_coverage() decides what is captured, as of each change.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/owner.h"
#include "catalog/publication.h"
#include "catalog/query.h"
#include "commands/option_changes.h"
#include "commands/ownership.h"
#include "options/name_list.h"
#include "options/options.h"

#define OPTIONS_KEY "options"

/* Each partition costs the brokers files and memory, and others may share those brokers. */
#define OWNERS_MAX_PARTITIONS 100

static bool
asks_too_many_partitions(const OptionDefinition *option, const char *value)
{
	return value != NULL && strcmp(option->name, "topic.partitions") == 0 &&
		   option_parse_number(option, value) > OWNERS_MAX_PARTITIONS;
}

static bool
owner_may_set(const OptionDefinition *option, const char *value, OptionScope scope)
{
	return (option->setter == SET_BY_OWNER && !asks_too_many_partitions(option, value)) ||
		   (option->setter == SET_BY_OWNER_FOR_TABLE && scope == SCOPE_TABLE);
}

static int
hint_at_setter(const OptionDefinition *option)
{
	if (option->setter == SET_BY_OWNER)
		return errhint("Only a superuser can set it to more than %d.", OWNERS_MAX_PARTITIONS);
	if (option->setter == SET_BY_OWNER_FOR_TABLE)
		return errhint("A pipeline's owner can set it only for one outbox.");
	return errhint("Only a superuser can. Leave it out to keep it as it is.");
}

void
ownership_check_options(Jsonb *stored, Jsonb *changes, OptionScope scope)
{
	List *present = stored ? settings_from_jsonb(stored) : NIL;
	List *settings = superuser() ? NIL : settings_from_jsonb(changes);
	ListCell *cell;

	settings_require_within_limits(settings);
	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);
		const OptionDefinition *option = option_lookup(setting->name);

		if (!owner_may_set(option, setting->value, scope) && !option_is_in_force(present, setting))
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("permission denied to change option \"%s\"", option->name),
					hint_at_setter(option), errhidestmt(true));
	}
}

/* The pipeline's settings that only a superuser can set. */
static Jsonb *
superusers_settings(const Pipeline *pipeline)
{
	List *settings = settings_from_jsonb(pipeline->settings);
	Datum kept = JsonbPGetDatum(pipeline->settings);
	ListCell *cell;

	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);
		const OptionDefinition *option = option_try_lookup(setting->name);

		if (option != NULL && owner_may_set(option, setting->value, SCOPE_PIPELINE))
			kept = DirectFunctionCall2(jsonb_delete, kept, CStringGetTextDatum(setting->name));
	}
	return DatumGetJsonbP(kept);
}

/* Of two objects. The second wins. */
static Jsonb *
merged(Jsonb *first, Jsonb *second)
{
	return DatumGetJsonbP(
		DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(first), JsonbPGetDatum(second)));
}

/* Returns the reservation, which may have been read after a superuser has taken it back. */
static const Reservation *
require_own(const char *name, const Reservation *reservation)
{
	if (reservation == NULL || !has_privs_of_role(GetUserId(), reservation->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to create pipeline \"%s\"", name),
				errhint("A superuser creates a pipeline, and gives it away with cdc_set_owner()."),
				errhidestmt(true));
	return reservation;
}

Jsonb *
ownership_complete_options(const char *name, Jsonb *given)
{
	const Pipeline *pipeline;
	Jsonb *fixed;

	if (superuser())
		return given;
	pipeline = pipeline_find(name);
	fixed = pipeline != NULL && pipeline->goal != GOAL_DROPPED
				? superusers_settings(pipeline)
				: require_own(name, reservation_find(name))->settings;
	ownership_check_options(fixed, given, SCOPE_PIPELINE);
	return merged(fixed, given);
}

/* A document of the wrong shape is left as it is, for its reader to refuse. */
Jsonb *
ownership_complete_document(const char *name, Jsonb *document)
{
	JsonbValue *member;
	Jsonb *options;

	if (superuser() || !JB_ROOT_IS_OBJECT(document))
		return document;
	member = getKeyJsonValueFromContainer(&document->root, OPTIONS_KEY, strlen(OPTIONS_KEY), NULL);
	options = member ? JsonbValueToJsonb(member) : jsonb_from_text("{}");
	if (!JB_ROOT_IS_OBJECT(options))
		return document;
	options = ownership_complete_options(name, options);
	return merged(document,
				  jsonb_from_text(psprintf("{\"" OPTIONS_KEY "\":%s}", jsonb_to_text(options))));
}

static void
require_owned(const Pipeline *pipeline, Oid table)
{
	if (!table_belongs_to(table, pipeline->owner) && get_rel_name(table) != NULL)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table %s", qualified_table_name(table)),
				errdetail("Pipeline \"%s\" can capture only the tables of its owner, role %s.",
						  pipeline->name, role_name(pipeline->owner)),
				errhint("Give the table to that role with ALTER TABLE ... OWNER TO, or use another "
						"pipeline."),
				errhidestmt(true));
}

/* Whether the options leave a partition or a child out of its table, whoever owns it. */
static bool
is_left_out(const Capture *capture, Oid table, Oid member)
{
	return table_ancestors_under(capture->options, member) == NIL ||
		   (!capture_is_outbox(capture, table) &&
			table_is_excluded(&capture->options->filters, member));
}

void
ownership_require_table(const Pipeline *pipeline, const Capture *capture, Oid table)
{
	List *members = OidIsValid(pipeline->owner) ? table_with_descendants(table, NoLock) : NIL;
	ListCell *cell;

	foreach (cell, members)
		if (lfirst_oid(cell) == table || !is_left_out(capture, table, lfirst_oid(cell)))
			require_owned(pipeline, lfirst_oid(cell));
}

void
ownership_require_callers_table(const Pipeline *pipeline, Oid table)
{
	List *members;
	ListCell *cell;

	if (superuser())
		return;
	if (get_rel_name(table) == NULL)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for the table with OID %u", table),
				errdetail("It does not exist, and may have been another role's."));
	members = table_with_descendants(table, NoLock);
	foreach (cell, members)
		require_owned(pipeline, lfirst_oid(cell));
}

/* What a superuser creates is never another role's, merely for having a name that once was. */
void
ownership_follow_create(const Pipeline *pipeline, Jsonb *given)
{
	const Reservation *reservation = reservation_take(pipeline->name);

	if (!superuser())
	{
		Jsonb *fixed = require_own(pipeline->name, reservation)->settings;

		ownership_check_options(fixed, option_changes_between(fixed, given), SCOPE_PIPELINE);
		pipeline_store_owner(pipeline, reservation->owner);
		gift_store(pipeline, NIL);
	}
	else if (reservation != NULL)
		ereport(NOTICE,
				errmsg("pipeline \"%s\" no longer belongs to role %s", pipeline->name,
					   role_name(reservation->owner)),
				errhint("cdc_set_owner() gives it away again."), errhidestmt(true));
}

void
ownership_follow_drop(const Pipeline *pipeline)
{
	if (!superuser())
		reservation_store(pipeline->name,
						  (Reservation){pipeline->owner, superusers_settings(pipeline)});
}

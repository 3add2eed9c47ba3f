/*
 * set_owner.c
 *		Gives a pipeline to a role, or takes it back.
 *
 * The owner decides which tables are captured, so a change of owner could end or begin the capture
 * of some. The first is refused. The second pauses the pipeline if lists of names have brought it
 * about, because those may be the former owner's, who could not see what they would match.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "catalog/added_tables.h"
#include "catalog/history.h"
#include "catalog/owner.h"
#include "catalog/query.h"
#include "catalog/snapshot_queue.h"
#include "commands/ownership.h"
#include "commands/pipelines.h"
#include "commands/revision.h"
#include "commands/set_owner.h"
#include "commands/table_checks.h"
#include "common/oid_list.h"
#include "options/given_topics.h"
#include "plugin/table_key.h"

/* The tables, and those below them that belong to the role. */
static List *
with_own_descendants(List *tables, Oid role)
{
	List *all = NIL;
	ListCell *cell;

	foreach (cell, tables)
		all = list_concat(all, table_with_descendants(lfirst_oid(cell), NoLock));
	foreach (cell, all)
		if (!table_belongs_to(lfirst_oid(cell), role))
			all = foreach_delete_current(all, cell);
	return all;
}

/* The other pipeline's topics would be open to this one's owner. */
static void
warn_of_shared_prefixes(const Pipeline *pipeline, const Options *options)
{
	List *others = pipeline_list();
	ListCell *cell;

	foreach (cell, others)
	{
		const Pipeline *other = lfirst(cell);
		const Setting *given = settings_find(settings_from_jsonb(other->settings), "topic.prefix");
		const char *prefix = given ? given->value : other->name;

		if (other->owner != pipeline->owner && other->goal != GOAL_DROPPED &&
			topic_is_given_for_tables(options, psprintf("%s%s", prefix, options->topic_delimiter)))
			ereport(WARNING,
					errmsg("role %s can now use the topics of pipeline \"%s\" too",
						   role_name(pipeline->owner), other->name),
					errhint("Give one of the two pipelines another topic.prefix."));
	}
}

/* Says what the role gets, and which of others' events the pipeline will no longer have. */
static void
announce_gift(const Pipeline *pipeline, const Options *former, const Options *options)
{
	const char *role = role_name(pipeline->owner);
	bool is_bounded = max_slot_wal_keep_size_mb >= 0 || (options->wal.limit_size != NO_SIZE &&
														 options->wal.action == LIMIT_RELEASE_SLOT);

	ereport(NOTICE, errmsg("pipeline \"%s\" now belongs to role %s", pipeline->name, role),
			errdetail_internal("%s", given_topics_describe(options)),
			is_bounded ? 0
					   : errhint("If that role pauses it, it retains WAL until writes are refused. "
								 "To bound that, set wal.limit.size, and wal.limit.action to "
								 "release_slot."));
	warn_of_shared_prefixes(pipeline, options);
	if (former->included_message_prefixes != NULL && options->included_message_prefixes == NULL)
		ereport(WARNING,
				errmsg("pipeline \"%s\" no longer publishes logical messages", pipeline->name),
				errdetail("They may be any role's."),
				errhint("To keep some, set " MESSAGE_PREFIXES_OPTION "."));
	if (options->outbox.emit)
		ereport(WARNING,
				errmsg("pipeline \"%s\" now takes only the events that role %s emits",
					   pipeline->name, role),
				errdetail("Its members count too, and so do the roles that it is a member of."));
}

/* Returns what the pipeline has come to send although nobody has named it, or NULL. */
static const char *
first_unnamed(const Pipeline *pipeline, const Capture *former, const Capture *capture, List *added)
{
	const TableSelection *named = publication_get(pipeline->publication_name);
	ListCell *cell;

	foreach (cell, added)
		if (!pipeline->owns_publication ||
			!OidIsValid(publication_topmost(named, lfirst_oid(cell))))
			return psprintf("table %s", qualified_table_name(lfirst_oid(cell)));
	return former->options->included_message_prefixes == NULL &&
				   capture->options->included_message_prefixes != NULL
			   ? "all logical messages"
			   : NULL;
}

/* A named table was captured until it changed hands, so its topic may have rows that are gone. */
static void
note_returns(const Pipeline *pipeline, const Capture *capture, List *tables)
{
	const TableSelection *named = publication_get(pipeline->publication_name);
	ListCell *cell;

	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);

		if (pipeline->owns_publication && publication_topmost(named, table) == table &&
			!capture_is_outbox(capture, table) && snapshot_queue_is_wanted(capture, table) &&
			table_can_be_compared(table, capture_table_options(capture, table)))
			added_tables_note_return(pipeline, table);
	}
}

static void
pause_for(Pipeline *pipeline, const char *unnamed)
{
	pipelines_pause(pipeline);
	ereport(
		WARNING,
		errmsg("pipeline \"%s\" is paused, because it would now send %s", pipeline->name, unnamed),
		errhint("Look at cdc_export() and cdc_tables(), change what is not meant, and call "
				"cdc_resume()."));
}

static void
follow_added(Pipeline *pipeline, const Capture *former, const Capture *capture,
			 CapturedTables before, CapturedTables after)
{
	const char *unnamed =
		first_unnamed(pipeline, former, capture, oids_except(after.leaves, before.leaves));

	(void) added_tables_backfill(pipeline, capture, before);
	note_returns(pipeline, capture, oids_except(after.tables, before.tables));
	if (unnamed != NULL)
		pause_for(pipeline, unnamed);
}

/* Taking a pipeline back has no such checks, since its owner could make them fail. */
static void
check_gift(const Pipeline *pipeline, const Capture *capture, CapturedTables before,
		   CapturedTables after)
{
	List *lost = list_concat(oids_except(before.tables, after.tables),
							 oids_except(before.leaves, after.leaves));
	ListCell *cell;

	foreach (cell, lost)
		ownership_require_table(pipeline, capture, lfirst_oid(cell));
	table_checks_require_routable(capture, after.tables);
	table_checks_require_all_outboxes(capture);
}

/* Returns the pipeline as it is afterwards. */
static Pipeline *
store_owner(const Pipeline *pipeline, Oid role)
{
	/* A condition may call the former owner's code, which would run as whoever owns a partition. */
	int cancelled = OidIsValid(pipeline->owner) ? snapshot_queue_cancel_conditional(pipeline) : 0;

	if (cancelled > 0)
		ereport(WARNING,
				errmsg("the unfinished snapshots of pipeline \"%s\" that have a condition are "
					   "cancelled",
					   pipeline->name),
				errhint("cdc_snapshot_status() lists them."));
	pipeline_store_owner(pipeline, role);
	history_add(pipeline, HISTORY_CHANGE, InvalidXLogRecPtr, InvalidXLogRecPtr,
				OidIsValid(role) ? psprintf("set owner to %s", role_name(role)) : "reset owner");
	return pipeline_get(pipeline->name);
}

static void
change_owner(Pipeline *pipeline, Oid role)
{
	const Capture *former;
	const Capture *capture;
	CapturedTables before;
	CapturedTables after;

	(void) revision_begin(pipeline, PIPELINE_CHANGED);
	if (!pipeline->has_publication && !OidIsValid(role))
	{
		pause_for(store_owner(pipeline, role), "the tables of a publication that is missing");
		return;
	}
	added_tables_block_creates();
	former = capture_for_pipeline(pipeline);
	before = added_tables_before(former);

	pipeline = store_owner(pipeline, role);
	capture = capture_for_pipeline(pipeline);
	after = added_tables_before(capture);
	if (OidIsValid(role))
	{
		check_gift(pipeline, capture, before, after);
		gift_store(pipeline, with_own_descendants(after.tables, role));
		announce_gift(pipeline, former->options, capture->options);
	}
	follow_added(pipeline, former, capture, before, after);
}

void
set_owner(const char *name, Oid role)
{
	Pipeline *pipeline = pipelines_lock_if_exists(name);
	const Reservation *reservation = reservation_take(name);

	if (superuser_arg(role))
		role = InvalidOid;
	if (pipeline == NULL && reservation != NULL)
	{
		if (OidIsValid(role))
			reservation_store(name, (Reservation){role, reservation->settings});
		return;
	}
	if (pipeline == NULL)
		pipeline = pipeline_lock(name);
	if (pipeline->owner != role)
		change_owner(pipeline, role);
}

/*
 * emit.c
 *		Writes an outbox event to the WAL, for cdc_emit().
 *
 * An event that a pipeline could not publish would stop that pipeline. So each event is first
 * routed here, by the code that the worker uses, and the caller gets the error instead.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/emit.h"
#include "catalog/query.h"
#include "catalog/xact_callback.h"
#include "common/event_id.h"
#include "common/guc.h"
#include "compat.h"
#include "encode/jsonb.h"
#include "encode/size_limit.h"
#include "format/format.h"
#include "outbox/emit.h"
#include "shmem/dry_run.h"
#include "shmem/retention.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"
#include "shmem/wakeup.h"

/* More than librdkafka and the event id add to a record and to a header. */
#define RECORD_OVERHEAD 128
#define HEADER_OVERHEAD 10

/* Ample for a worker to start and create a slot, unless a long transaction is in its way. */
#define NEW_SLOT_MS 3000
#define NEW_SLOT_POLL_MS 5

/* A pipeline that has outbox.emit on. */
typedef struct Target
{
	const Pipeline *pipeline;
	Outbox *outbox;
	int largest_record;
} Target;

/* Every change to a pipeline invalidates the relcache entry of its table, and so this cache. */
static struct
{
	MemoryContext context;
	Oid pipeline_table;
	bool valid;
	Oid user; /* whose events the targets take; invalid if that makes no difference */
	List *targets;
	pg_uuid_t *ids;
	const EmitKey *key;
} cache;

/* Where the WAL record of this session's last event ends. */
static XLogRecPtr message_end = InvalidXLogRecPtr;

/*
 * Decoding merges subtransactions by position, and takes a message's end for its position but a
 * row's start. A row right behind an event would tie with it and could overtake it, so a record
 * that does nothing goes between the two. PostgreSQL requires it to have some data.
 */
static void
keep_order(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *unused)
{
	char filler = 0;

	if ((event != SUBXACT_EVENT_START_SUB && event != SUBXACT_EVENT_PRE_COMMIT_SUB) ||
		XLogRecPtrIsInvalid(message_end) || XactLastRecEnd != message_end)
		return;
	XLogBeginInsert();
	XLogRegisterData(&filler, sizeof(filler));
	(void) XLogInsert(RM_XLOG_ID, XLOG_NOOP);
}

static void
log_message(Bytes message)
{
	if (XLogRecPtrIsInvalid(message_end))
		RegisterSubXactCallback(keep_order, NULL);
	wakeup_note_message();
	compat_log_transactional_message(EMIT_PREFIX, message.data, message.length);
	message_end = XactLastRecEnd;
}

static void
invalidate(Datum unused, Oid relid)
{
	if (!OidIsValid(relid) || relid == cache.pipeline_table)
		cache.valid = false;
}

static void
invalidate_memberships(Datum unused, int syscache, uint32 hash_value)
{
	if (OidIsValid(cache.user))
		cache.valid = false;
}

/*
 * An owner must not get other roles' events, nor make their calls fail through its options. If one
 * of two roles is a member of the other, it can act as that one anyway.
 */
static bool
takes_callers_events(const Pipeline *pipeline)
{
	if (!OidIsValid(pipeline->owner))
		return true;
	cache.user = GetUserId();
	return is_member_of_role_nosuper(cache.user, pipeline->owner) ||
		   is_member_of_role_nosuper(pipeline->owner, cache.user);
}

static void
add_target(const Pipeline *pipeline)
{
	const Options *options;
	Target *target;

	/* A bad option of a pipeline that has nothing to do with this must not fail the application. */
	if (pipeline->goal == GOAL_DROPPED ||
		!settings_give(settings_from_jsonb(pipeline->settings), "outbox.emit") ||
		!takes_callers_events(pipeline))
		return;
	options = pipeline_options(pipeline);
	if (!options->outbox.emit)
		return;

	target = palloc(sizeof(Target));
	*target = (Target){pipeline, emitted_outbox_create(options), options_largest_record(options)};
	cache.ids[list_length(cache.targets)] = *pipeline_uuid(pipeline);
	cache.targets = lappend(cache.targets, target);
}

static void
load_cache(void)
{
	MemoryContext previous = MemoryContextSwitchTo(cache.context);
	List *pipelines;
	ListCell *cell;

	MemoryContextReset(cache.context);
	cache.pipeline_table = catalog_table_oid("pipeline");
	cache.targets = NIL;
	cache.user = InvalidOid;

	/*
	 * An invalidation that arrives during the load clears "valid" again. The key is set last, so a
	 * load that an error has cut short is repeated too.
	 */
	cache.valid = true;
	cache.key = NULL;
	pipelines = pipeline_list();
	cache.ids = palloc(list_length(pipelines) * sizeof(pg_uuid_t));
	foreach (cell, pipelines)
		add_target(lfirst(cell));
	cache.key = emit_key_read();
	MemoryContextSwitchTo(previous);
}

static void
refresh_cache(void)
{
	if (cache.context == NULL)
	{
		cache.context = AllocSetContextCreate(CacheMemoryContext, "cdc_emit", ALLOCSET_SMALL_SIZES);
		CacheRegisterRelcacheCallback(invalidate, (Datum) 0);
		CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, invalidate_memberships, (Datum) 0);
	}
	AcceptInvalidationMessages();
	if (OidIsValid(cache.user) && cache.user != GetUserId())
		cache.valid = false;
	while (!cache.valid || cache.key == NULL)
		load_cache();
}

/* Returns the first target's pipeline that passes the test, or NULL. */
static const Pipeline *
find_target(bool (*passes)(const Pipeline *))
{
	ListCell *cell;

	foreach (cell, cache.targets)
	{
		const Target *target = lfirst(cell);

		if (passes(target->pipeline))
			return target->pipeline;
	}
	return NULL;
}

static bool
has_ready_slot(const Pipeline *pipeline)
{
	return slot_state_is_ready(pipeline->slot_name) &&
		   !xact_callback_drops_slot(pipeline->slot_name);
}

/* Returns whether a slot has become ready. */
static bool
await_slot(void)
{
	Instant deadline = milliseconds_from_now(NEW_SLOT_MS);

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	shared_notify_manager(MyDatabaseId);
	LWLockRelease(shared->lock);
	while (find_target(has_ready_slot) == NULL)
	{
		if (milliseconds_until(deadline) == 0)
			return false;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, NEW_SLOT_POLL_MS,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		refresh_cache();
	}
	return true;
}

static bool
was_just_released(const Pipeline *pipeline)
{
	const SharedPipeline *entry;
	Instant released_at;

	LWLockAcquire(shared->lock, LW_SHARED);
	entry = shared_find_pipeline(MyDatabaseId, pipeline->id);
	released_at = entry ? entry->guard.released_at : 0;
	LWLockRelease(shared->lock);
	return released_at != 0 && milliseconds_since(released_at) < NEW_SLOT_MS;
}

/* Raises an error unless some pipeline has a slot that will keep the event, or this is a dry run.
 */
static void
require_publisher(void)
{
	/* A session waits once, so that calls do not pile up behind a slot that is long in coming. */
	static bool has_waited = false;
	const Pipeline *pipeline;

	if (find_target(has_ready_slot) != NULL)
	{
		has_waited = false;
		return;
	}
	if (cache.targets != NIL && dry_run_is_on())
		return;

	/*
	 * The creation of a slot waits for every transaction that has an xid, so such a transaction
	 * must not wait for the slot.
	 */
	if (!has_waited && !TransactionIdIsValid(GetTopTransactionIdIfAny()) && pipelines_enabled &&
		cache.targets != NIL)
	{
		if (await_slot())
			return;
		has_waited = true;
	}

	/*
	 * With wal.limit.action = release_slot the user has chosen to give up events rather than
	 * writes. Until the next slot is ready, events are lost in the same gap as those just before
	 * them.
	 */
	if ((pipeline = find_target(was_just_released)) != NULL)
	{
		ereport(
			WARNING,
			errmsg("the event may be lost with the slot of pipeline \"%s\", which the WAL guard "
				   "has just released",
				   pipeline->name),
			errhint("cdc_history() has the gap."), errhidestmt(true));
		return;
	}

	pipeline = find_target(emit_relies_on);
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("no pipeline would publish the event"),
			pipeline ? errdetail("Pipeline \"%s\" has no usable slot.", pipeline->name)
			: OidIsValid(cache.user)
				? errdetail("A pipeline that has an owner takes only that role's events.")
				: 0,
			pipeline ? errhint("Try the transaction again. If this lasts, cdc_status() says why.")
			: OidIsValid(cache.user)
				? errhint("Have a superuser grant role %s to the owner of a pipeline whose "
						  "outbox.emit is true.",
						  quote_identifier(GetUserNameFromId(cache.user, false)))
				: errhint("Set outbox.emit to true on a pipeline of this database."),
			errhidestmt(true));
}

/* The event has no id or commit time yet. Made-up ones serve, since only their length matters. */
static void
apply_format(RecordFormat *format, Record *record)
{
	EventStamp stamp = {.event_id = event_id_of(0, (EventPosition){.commit_lsn = 1})};
	FormatBuffers buffers;

	format_buffers_init(&buffers);
	format_convert(format, &stamp, &buffers, record);
}

static void
refuse_size(const Target *target, const char *qualifier, int64 size)
{
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("an event of %s" INT64_FORMAT " bytes is too large for pipeline \"%s\"",
				   qualifier, size, target->pipeline->name),
			errhint("Its kafka.message.max.bytes is %d. Raise that, and the topic's "
					"max.message.bytes.",
					target->largest_record),
			errhidestmt(true));
}

static void
require_publishable(const Target *target, const Row *row)
{
	Record record;
	const char *displaced = outbox_build(target->outbox, row, &record);
	int64 size;

	if (displaced != NULL)
		ereport(ERROR, errcode(ERRCODE_RESERVED_NAME),
				errmsg("header \"%s\" is written by the pipeline", displaced),
				errhint("Give yours another name."), errhidestmt(true));

	if (outbox_format(target->outbox)->convert != NULL)
		apply_format(outbox_format(target->outbox), &record);
	size = (int64) RECORD_OVERHEAD + record.key.length + record.value.length;
	for (int i = 0; i < record.header_count; i++)
		size += HEADER_OVERHEAD + record.headers[i].name.length + record.headers[i].value.length;
	if (size > target->largest_record)
		refuse_size(target, "", size);
}

/* A small argument can have a huge text, which must not be built. */
static void
check_least_size(const EmittedEvent *event, const Target *target)
{
	uint64 limit = size_limit_for(target->largest_record);
	uint64 size = 0;

	for (int i = EMITTED_ID + 1; i < EMITTED_COLUMNS; i++)
		if (!event->nulls[i])
			size +=
				least_text_size(i < EMITTED_PAYLOAD ? TEXTOID : JSONBOID, event->values[i], limit);
	if (size > limit)
		refuse_size(target, "over ", (int64) limit);
}

/* Gives the event its id, and turns its payload from jsonb into text. */
static void
complete_values(EmittedEvent *event)
{
	event->values[EMITTED_ID] = OidFunctionCall0(F_GEN_RANDOM_UUID);
	event->nulls[EMITTED_ID] = false;
	if (!event->nulls[EMITTED_PAYLOAD])
	{
		StringInfoData text;

		initStringInfo(&text);
		encode_jsonb_text(event->values[EMITTED_PAYLOAD], &text);
		event->values[EMITTED_PAYLOAD] =
			PointerGetDatum(cstring_to_text_with_len(text.data, text.len));
	}
}

static uint32
next_sequence(FullTransactionId xid)
{
	static FullTransactionId latest = {0};
	static uint32 count = 0;

	if (!FullTransactionIdEquals(xid, latest))
		count = 0;
	latest = xid;
	if (count == PG_UINT32_MAX)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cannot emit more than %u events in one transaction", count));
	return ++count;
}

void
emit_event(EmittedEvent *event)
{
	FullTransactionId xid;
	ListCell *cell;

	shared_require_preload();
	PreventCommandIfReadOnly("cdc_emit()");
	if (write_refusal_is_possible())
		write_refusal_raise();
	refresh_cache();
	require_publisher();

	foreach (cell, cache.targets)
		check_least_size(event, lfirst(cell));
	complete_values(event);
	foreach (cell, cache.targets)
		require_publishable(lfirst(cell), &(Row){event->values, event->nulls});

	xid = GetTopFullTransactionId();
	event->sequence = next_sequence(xid);
	event->pipeline_count = list_length(cache.targets);
	event->pipelines = cache.ids;
	log_message(emitted_write(event, xid, cache.key));
}

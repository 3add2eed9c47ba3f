/*
 * kafka_txn.c
 *		Under delivery=exactly_once, decides where a Kafka transaction may end.
 *
 * It ends at a boundary: a place where no database transaction is partly put, and where each
 * snapshot's cursor says just which of its rows are. What lies between two boundaries is a stretch.
 *
 * The link holds a stretch back until it is whole, so a checkpoint can always be taken at the last
 * boundary. One that is too large for that starts a Kafka transaction of its own, and only such a
 * stretch is ever split, when it would not otherwise be committed in time.
 */
#include "postgres.h"

#include "storage/ipc.h"

#include "common/event_id.h"
#include "kafka_client/publisher_conn.h"
#include "shmem/table_counters.h"
#include "worker/backfill/backfill.h"
#include "worker/backfill/cursor_seal.h"
#include "worker/core/event_loop.h"
#include "worker/core/my_pipeline.h"
#include "worker/position/checkpoint.h"
#include "worker/position/kafka_txn.h"

#define HOLD_LIMIT (1024 * 1024)

/*
 * Parts of the transaction timeout. A snapshot gives way first, so that it does not leave a
 * database transaction with no time.
 */
#define SNAPSHOT_PATIENCE 4
#define TRANSACTION_PATIENCE 2

static bool started = false;
static EventPosition last_event;
static uint64 records_at_boundary = 0;
static Instant sending_since = 0;  /* 0 while the stretch is held back */
static Instant snapshot_since = 0; /* 0 unless a snapshot is in the way of a boundary */
static XLogRecPtr isolated_commit; /* this database transaction shares no Kafka transaction */

void
batch_start(XLogRecPtr isolated)
{
	isolated_commit = isolated;
	started = true;
	link_hold();
}

bool
batch_is_used(void)
{
	return started;
}

/* Exiting aborts the rows that have been put, which the next pass would repeat. */
static void
give_up_pass(void)
{
	ereport(
		LOG,
		errmsg("pipeline \"%s\" starts again: the pass over a table was cut short", publisher.name),
		errhidecontext(true));
	self_report_phase(PHASE_STARTING, REASON_NONE, NULL, NULL);
	proc_exit(0);
}

/* What times out for an outage is sent again, and may then fit. */
void
batch_note_outage(void)
{
	if (sending_since != 0)
		sending_since = instant_now();
	snapshot_since = 0;
}

static bool
has_used_up(Instant *since, int patience)
{
	if (*since == 0)
		*since = instant_now();
	return milliseconds_since(*since) >= publisher.found.transaction_timeout_ms / patience;
}

static void
pass_boundary(void)
{
	const WalPosition *limit = backfill_slot_limit();
	const WalPosition *position = &stream_position.decoded;

	link_release();
	records_at_boundary = link_records_put();
	checkpoint_note_boundary(limit != NULL && limit->lsn < position->lsn ? limit : position,
							 last_event);
	if (backfill_take_news_of_cursors())
		cursors_seal(checkpoint_cursors());
}

static void
begin_sending(void)
{
	checkpoint_leave_boundary();
	link_release();
	sending_since = instant_now();
}

void
batch_note_record(EventPosition event)
{
	if (!started)
		return;
	if (event.commit_lsn != InvalidXLogRecPtr && event_follows(event, last_event))
		last_event = event;
	if (link_held_bytes() >= HOLD_LIMIT)
		begin_sending();
}

static bool
snapshots_allow_boundary(void)
{
	switch (backfill_wholeness())
	{
		case SNAPSHOTS_WHOLE:
			break;
		case SNAPSHOTS_MID_CHUNK:
			return false;
		case SNAPSHOTS_PARTLY_PUT:
			if (!has_used_up(&snapshot_since, SNAPSHOT_PATIENCE))
				return false;
			backfill_allow_repeats();
			break;
		case SNAPSHOTS_PASS_LOST:
			give_up_pass();
	}
	snapshot_since = 0;
	return true;
}

void
batch_mark(void)
{
	bool stands_alone;

	if (!started || stream_position.mid_transaction || !snapshots_allow_boundary())
		return;

	stands_alone = link_records_put() > records_at_boundary &&
				   last_event.commit_lsn == isolated_commit && isolated_commit != InvalidXLogRecPtr;

	/* A new topic or schema may be refused, or take long. Earlier events need not share that. */
	if (stands_alone || link_holds_declaration())
		checkpoint_leave_boundary();
	pass_boundary();
	if (stands_alone)
		checkpoint_commit();
	sending_since = 0;
	link_hold();
}

void
batch_between_changes(void)
{
	if (sending_since == 0 || !stream_position.mid_transaction ||
		link_records_put() == records_at_boundary ||
		!has_used_up(&sending_since, TRANSACTION_PATIENCE))
		return;
	backfill_allow_repeats();
	pass_boundary();
	begin_sending();
	counter_add(&self->transaction_splits, 1);
	ereport(
		LOG,
		errmsg("pipeline \"%s\" commits part of a database transaction to Kafka", publisher.name),
		errhint("Raise kafka.transaction.timeout.ms to keep such a transaction whole."),
		errhidecontext(true));
}

/* The records of one change stay together. */
void
batch_before_event(EventPosition event)
{
	if (sending_since != 0 &&
		event_change_number(event.ordinal) != event_change_number(last_event.ordinal))
		batch_between_changes();
}

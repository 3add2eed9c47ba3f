/*
 * identity.c
 *		Tells a restore, a clone or another cluster from the server that wrote an offset.
 *
 * Each of those reuses LSNs for other transactions, so comparing its slot with the offset would
 * mean nothing. So the offset names its source, and the WAL record that ends at its position.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/timeline.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogutils.h"
#include "miscadmin.h"
#include "replication/slot.h"

#include "common/reason.h"
#include "worker/position/identity.h"

SourceIdentity
identity_of_this_server(uint32 epoch)
{
	SourceIdentity identity = {.system_identifier = GetSystemIdentifier(), .epoch = epoch};
	struct stat status;
	char *path;

	/* The same directory may be reached through different symbolic links, so we resolve them. */
	if (stat(".", &status) != 0 || (path = realpath(".", NULL)) == NULL)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not identify the data directory: %m"));
	strlcpy(identity.directory, path, sizeof(identity.directory));
	free(path);
	identity.directory_inode = status.st_ino;
	(void) GetFlushRecPtr(&identity.timeline);
	return identity;
}

/*
 * Reads a WAL page without ever waiting. The offset may point at bytes that are no record, and
 * those may claim to go on past the end of the WAL.
 */
static int
read_flushed_page(XLogReaderState *reader, XLogRecPtr page, int length, XLogRecPtr record,
				  char *buffer)
{
	if (page + length > GetFlushRecPtr(NULL))
		return -1;
	return read_local_xlog_page(reader, page, length, record, buffer);
}

/* Whether our WAL has the very record that the position names. */
static bool
wal_has_record(const WalPosition *position)
{
	XLogReaderState *reader;
	const XLogRecord *record;
	char *problem;
	bool same;

	if (!XRecOffIsValid(position->record_start))
		return false;
	reader = XLogReaderAllocate(wal_segment_size, NULL,
								XL_ROUTINE(.page_read = read_flushed_page,
										   .segment_open = wal_segment_open,
										   .segment_close = wal_segment_close),
								NULL);
	if (reader == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	XLogBeginRead(reader, position->record_start);
	record = XLogReadRecord(reader, &problem);
	same = record != NULL && record->xl_crc == position->record_crc &&
		   reader->EndRecPtr == position->lsn;
	XLogReaderFree(reader);
	return same;
}

/* Returns NULL if our WAL can be the one that the offset was taken from, or else what differs. */
static const char *
check_wal(const StoredOffset *offset)
{
	const WalPosition *position = &offset->position;
	XLogRecPtr wal_end = GetFlushRecPtr(NULL);

	if (position->lsn > wal_end || offset->last_event.commit_lsn >= wal_end)
		return psprintf("the offset, %X/%X, is beyond the end of this server's WAL, %X/%X",
						LSN_FORMAT_ARGS(Max(position->lsn, offset->last_event.commit_lsn)),
						LSN_FORMAT_ARGS(wal_end));

	/* We can compare only a record that the slot retains, as older WAL may have been removed. */
	if (MyReplicationSlot != NULL &&
		position->record_start >= MyReplicationSlot->data.restart_lsn && !wal_has_record(position))
		return psprintf("this server's WAL has another record at the offset, %X/%X",
						LSN_FORMAT_ARGS(position->lsn));
	return NULL;
}

/*
 * The same, for an offset from another timeline. We may go on if ours descends from that one, and
 * forked after the last commit that Kafka has.
 */
static const char *
check_promotion(StoredOffset *offset, TimeLineID current)
{
	List *history = readTimeLineHistory(current);
	TimeLineID theirs = offset->source.timeline;
	XLogRecPtr fork;

	if (!tliInHistory(theirs, history))
		return psprintf("the offset is from timeline %u, from which timeline %u does not descend",
						theirs, current);
	fork = tliSwitchPoint(theirs, history, NULL);
	if (offset->last_event.commit_lsn >= fork)
		return psprintf(
			"this server left timeline %u at %X/%X, but Kafka has a later commit, at %X/%X", theirs,
			LSN_FORMAT_ARGS(fork), LSN_FORMAT_ARGS(offset->last_event.commit_lsn));

	/* The old primary may have passed WAL beyond the fork, but that yielded no events. */
	if (offset->position.lsn > fork)
		offset->position = (WalPosition){fork};

	/* A standby's copy of the slot can trail the original by any amount, which is no mismatch. */
	offset->slot_lsn = InvalidXLogRecPtr;
	return check_wal(offset);
}

const char *
identity_check(StoredOffset *offset, uint32 epoch)
{
	SourceIdentity ours = identity_of_this_server(epoch);
	const SourceIdentity *theirs = &offset->source;

	if (theirs->system_identifier != ours.system_identifier)
		return psprintf("the offset is from another cluster, with system identifier " UINT64_FORMAT,
						(uint64) theirs->system_identifier);
	if (theirs->epoch != ours.epoch)
		return psprintf("the offset is from epoch %u, and this server is in epoch %u",
						theirs->epoch, ours.epoch);
	if (theirs->timeline != ours.timeline)
		return check_promotion(offset, ours.timeline);
	if (theirs->directory_inode != ours.directory_inode ||
		strncmp(theirs->directory, ours.directory, DIRECTORY_SIZE) != 0)
		return "the offset is from another copy of this data directory";
	return check_wal(offset);
}

void
identity_refuse_adoption(const char *name)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE), errreason(REASON_IDENTITY_CHANGED),
			errmsg("cannot adopt pipeline \"%s\" while another server is running it", name),
			errhint("If this server is a copy, SELECT cdc_drop('%s') here. Otherwise pause the "
					"pipeline on the other, then SELECT cdc_resolve('%s', 'adopt'). To stop it "
					"from here: SELECT cdc_resolve('%s', 'force_adopt').",
					name, name, name));
}

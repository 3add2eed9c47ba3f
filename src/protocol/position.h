/*
 * position.h
 *		How far a stream has got, as both the worker and the publisher hold it.
 */
#ifndef OUTBOX_CDC_POSITION_H
#define OUTBOX_CDC_POSITION_H

#include <stdbool.h>
#include <stdint.h>

#define DIRECTORY_SIZE 1024
#define MAX_OFFSET_CURSORS 64

/* All zeros precedes every event. */
typedef struct EventPosition
{
	uint64_t commit_lsn;
	uint64_t ordinal;
} EventPosition;

static inline bool
event_follows(EventPosition a, EventPosition b)
{
	return a.commit_lsn > b.commit_lsn || (a.commit_lsn == b.commit_lsn && a.ordinal > b.ordinal);
}

/* An LSN, with the WAL record that ends there, which tells this history from any other. */
typedef struct WalPosition
{
	uint64_t lsn;
	uint64_t record_start; /* 0 if the record is not known */
	uint64_t record_crc;
} WalPosition;

/* Which copy of which cluster is the source. */
typedef struct SourceIdentity
{
	uint64_t system_identifier;
	uint32_t timeline;
	uint32_t epoch;
	uint64_t directory_inode;
	char directory[DIRECTORY_SIZE];
} SourceIdentity;

/*
 * Where snapshots go on under exactly_once: the ids of cursors that are staged in the catalog, one
 * for each job whose saved cursor may be behind. The cursors hold keys, which must not reach Kafka.
 */
typedef struct OffsetCursors
{
	uint64_t count;
	uint64_t ids[MAX_OFFSET_CURSORS];
} OffsetCursors;

/* What a pipeline stores in its offset topic. */
typedef struct StoredOffset
{
	SourceIdentity source;
	WalPosition position;	  /* every transaction that ends at or before this is in Kafka */
	uint64_t slot_lsn;		  /* the slot's position on disk when this was written */
	EventPosition last_event; /* so is this event, with all before it; it may lie further on */
	uint64_t transactional;	  /* it counts only if its Kafka transaction was committed */
	OffsetCursors cursors;
} StoredOffset;

#endif

/*
 * event_id.h
 *		The text that identifies a record: EPOCH-COMMITLSN-ORDINAL, in fixed-width hexadecimal.
 *
 * It sorts in commit order and is the same on every replay. The ordinal counts the transaction's
 * changes to all tables, published or not, so that no change of options can shift it. Its last
 * digit tells apart the records that one change yields.
 *
 * A snapshot's row has no place in the stream. It has no commit LSN, and a hash of the row's
 * version stands in for the change's number. Only operators see its id, which is SNAPSHOT_ID_PREFIX
 * and the ordinal.
 */
#ifndef OUTBOX_CDC_COMMON_EVENT_ID_H
#define OUTBOX_CDC_COMMON_EVENT_ID_H

#include "access/xlogdefs.h"

#include "protocol/position.h"

#define EVENT_ID_EPOCH_DIGITS 8
#define EVENT_ID_LSN_DIGITS 16
#define EVENT_ID_ORDINAL_DIGITS 12
#define EVENT_ID_LENGTH                                                                            \
	(EVENT_ID_EPOCH_DIGITS + 1 + EVENT_ID_LSN_DIGITS + 1 + EVENT_ID_ORDINAL_DIGITS)

#define SNAPSHOT_ID_PREFIX "snapshot-"

typedef enum EventPart
{
	PART_CHANGE,
	PART_TOMBSTONE,
	PART_NEW_KEY,
	PART_SHARED_COPY = 4,	 /* added to one of those */
	PART_UNENCODED = 14,	 /* stands for the records that the change could not yield */
	PART_SCHEMA_CHANGE = 15, /* follows its change, as it announces the next */
} EventPart;

static inline uint64
event_ordinal(uint64 change_number, EventPart part)
{
	return change_number << 4 | part;
}

static inline EventPart
event_part(uint64 ordinal)
{
	return (EventPart) (ordinal & 15);
}

static inline uint64
event_change_number(uint64 ordinal)
{
	return ordinal >> 4;
}

static inline void
event_id_write_digits(char *out, uint64 value, int digits)
{
	for (int i = digits - 1; i >= 0; i--, value >>= 4)
		out[i] = "0123456789ABCDEF"[value & 15];
}

static inline void
event_id_set_ordinal(char *id, uint64 ordinal)
{
	event_id_write_digits(id + EVENT_ID_LENGTH - EVENT_ID_ORDINAL_DIGITS, ordinal,
						  EVENT_ID_ORDINAL_DIGITS);
}

/* Fills EVENT_ID_LENGTH bytes and a terminator. */
static inline void
event_id_format(char *id, uint32 epoch, XLogRecPtr commit_lsn, uint64 ordinal)
{
	char *lsn = id + EVENT_ID_EPOCH_DIGITS + 1;

	event_id_write_digits(id, epoch, EVENT_ID_EPOCH_DIGITS);
	lsn[-1] = '-';
	event_id_write_digits(lsn, commit_lsn, EVENT_ID_LSN_DIGITS);
	lsn[EVENT_ID_LSN_DIGITS] = '-';
	event_id_set_ordinal(id, ordinal);
	id[EVENT_ID_LENGTH] = '\0';
}

/* The id of any event, in CurrentMemoryContext. */
static inline char *
event_id_of(uint32 epoch, EventPosition event)
{
	char id[EVENT_ID_LENGTH + 1];

	if (event.commit_lsn == InvalidXLogRecPtr)
		return psprintf(SNAPSHOT_ID_PREFIX "%016llX", (unsigned long long) event.ordinal);
	event_id_format(id, epoch, event.commit_lsn, event.ordinal);
	return pstrdup(id);
}

/* For an id that event_id_of() wrote. */
static inline EventPosition
event_id_position(const char *id)
{
	bool is_row = strncmp(id, SNAPSHOT_ID_PREFIX, strlen(SNAPSHOT_ID_PREFIX)) == 0;

	return (EventPosition){is_row ? InvalidXLogRecPtr : strtou64(strchr(id, '-') + 1, NULL, 16),
						   strtou64(strrchr(id, '-') + 1, NULL, 16)};
}

#endif

/*
 * event_id.h
 *		The text that identifies a record: EPOCH-COMMITLSN-ORDINAL, in fixed-width hexadecimal.
 *
 * Ids sort in commit order, and a record has the same id every time that it is decoded. The ordinal
 * is the number of the change in its transaction, followed by one digit, the EventPart, that tells
 * apart the records which one change yields. Changes to all tables are counted, published or not,
 * so that no change of options can shift the numbers.
 *
 * A snapshot's row has no place in the stream. It has no commit LSN, and a hash of the row's
 * version takes the place of the change's number. Only operators see its id, which is
 * SNAPSHOT_ID_PREFIX followed by the ordinal.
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

	/* Added to one of the three above, for the copy of a record that goes to topic.shared. */
	PART_SHARED_COPY = 4,

	/* Takes the place of all records of a change that could not be encoded. */
	PART_UNENCODED = 14,

	/* A schema change takes the number of the change before it, and sorts after its records. */
	PART_SCHEMA_CHANGE = 15,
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

/* Overwrites the ordinal of an id that event_id_format() wrote. */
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

/* The position in an id that event_id_of() wrote. The id is not checked. */
static inline EventPosition
event_id_position(const char *id)
{
	bool is_row = strncmp(id, SNAPSHOT_ID_PREFIX, strlen(SNAPSHOT_ID_PREFIX)) == 0;

	return (EventPosition){is_row ? InvalidXLogRecPtr : strtou64(strchr(id, '-') + 1, NULL, 16),
						   strtou64(strrchr(id, '-') + 1, NULL, 16)};
}

#endif

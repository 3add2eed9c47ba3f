/*
 * note.h
 *		A reason with its message and hint, of a fixed size so that it fits in shared memory.
 */
#ifndef OUTBOX_CDC_COMMON_NOTE_H
#define OUTBOX_CDC_COMMON_NOTE_H

#include "access/xlogdefs.h"

#include "common/reason.h"

#define NOTE_TEXT_SIZE 768

/* Texts are in the encoding of the pipeline's database. */
typedef struct Note
{
	Reason reason;
	char message[NOTE_TEXT_SIZE];
	char hint[NOTE_TEXT_SIZE];
} Note;

/* Something that decoding finds wrong with a table. The stream goes on. */
typedef struct Problem
{
	Reason reason; /* REASON_NONE if consumers miss nothing, and it is only logged */
	Oid table;
	const char *message;
	const char *hint;
	bool snapshot_mends; /* otherwise it lasts until it is acknowledged */
} Problem;

/* The same in shared memory, with the position of the commit in which it was found. */
typedef struct ProblemNote
{
	Note note;
	Oid table;
	bool snapshot_mends;
	XLogRecPtr lsn;
} ProblemNote;

extern void note_set(Note *note, Reason reason, const char *message, const char *hint);

#endif

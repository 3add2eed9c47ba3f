/*
 * note.c
 *		Fills in a note, cutting its texts between characters.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "common/note.h"

static void
copy_clipped(char *destination, const char *text)
{
	int length = text ? pg_mbcliplen(text, (int) strlen(text), NOTE_TEXT_SIZE - 1) : 0;

	if (length > 0)
		memcpy(destination, text, length);
	destination[length] = '\0';
}

void
note_set(Note *note, Reason reason, const char *message, const char *hint)
{
	note->reason = reason;
	copy_clipped(note->message, message);
	copy_clipped(note->hint, hint);
}

/*
 * seeds.c
 *		Writes inputs at and just past the readers' limits, which mutation is slow to reach.
 *
 * They are made from the protocol's own types, and go into ./TARGET-corpus.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/stored_record.h"
#include "publisher/offset_json.h"

#define CUT_EVERY 100
#define REPLY_TYPES_TRIED 24

/* Longer than the worker's input buffer. */
#define LONG_VALUE 17000

static FILE *
create(const char *target)
{
	static int count = 0;
	char path[64];
	FILE *file;

	(void) snprintf(path, sizeof(path), "%s-corpus/seed%d", target, count++);
	if ((file = fopen(path, "w")) == NULL)
	{
		perror(path);
		exit(1);
	}
	return file;
}

static FILE *
create_frame(const char *target, uint32_t type, size_t length)
{
	FrameHeader header = {type, length};
	FILE *file = create(target);

	fputc(CUT_EVERY, file);
	fwrite(&header, sizeof(header), 1, file);
	return file;
}

static void
finish(FILE *file, size_t filler, const char *ending)
{
	while (filler-- > 0)
		fputc('a', file);
	if (fputs(ending, file) == EOF || fclose(file) != 0)
		exit(1);
}

static void
write_record(int header_count)
{
	RecordPrefix record = {.key_length = FRAME_NULL, .header_count = header_count};
	RecordHeaderPrefix header = {0, FRAME_NULL};
	FILE *file =
		create_frame("frames", FRAME_RECORDS, sizeof(record) + header_count * sizeof(header));

	fwrite(&record, sizeof(record), 1, file);
	while (header_count-- > 0)
		fwrite(&header, sizeof(header), 1, file);
	finish(file, 0, "");
}

static void
write_stored_record(int missing_bytes)
{
	StoredPrefix record = {.key_length = FRAME_NULL, .value_length = LONG_VALUE + missing_bytes};
	FILE *file = create_frame("replies", FRAME_STORED_RECORDS, sizeof(record) + LONG_VALUE);

	fwrite(&record, sizeof(record), 1, file);
	finish(file, LONG_VALUE, "");
}

/* Writes an offset with as many cursors as it can have, and this text before the first of them. */
static void
write_offset(size_t directory_length, const char *more_cursors)
{
	StoredOffset offset = {.source.directory = "@", .cursors = {MAX_OFFSET_CURSORS}};
	char *text = offset_to_json(&offset);
	const char *cursors = strchr(text, '[') + 1;
	const char *directory = strchr(cursors, '@');
	FILE *file = create("offset");

	fwrite(text, cursors - text, 1, file);
	fputs(more_cursors, file);
	fwrite(cursors, directory - cursors, 1, file);
	finish(file, directory_length, directory + 1);
	free(text);
}

int
main(void)
{
	for (int excess = 0; excess <= 1; excess++)
	{
		size_t length = (MAX_REPORTED_BROKERS + excess) * sizeof(BrokerStats);

		write_record(FRAME_MAX_RECORD_HEADERS + excess);
		write_stored_record(excess);
		write_offset(DIRECTORY_SIZE - 1 + excess, "");
		write_offset(1, excess ? "\"1\"," : "");
		for (int type = FRAME_FAILURE; type < FRAME_FAILURE + REPLY_TYPES_TRIED; type++)
			finish(create_frame("replies", type, length), length, "");
	}
	return 0;
}

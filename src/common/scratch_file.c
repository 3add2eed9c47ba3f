/*
 * scratch_file.c
 *		A pipeline's files that outlive its processes, but need not outlive the machine.
 */
#include "postgres.h"

#include <sys/stat.h>
#include <unistd.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/fd.h"

#include "common/scratch_file.h"

/* The name includes the database, because a copy of a database keeps its pipelines' ids. */
char *
scratch_path(const char *pipeline_id, ScratchKind kind)
{
	static const char *const suffixes[] = {
		[SCRATCH_DEAD_LETTER] = "letter",
		[SCRATCH_WORKER] = "worker",
		[SCRATCH_READER] = "reader",
		[SCRATCH_RECEIPTS] = "receipts",
		[SCRATCH_TAKEN_RECEIPTS] = "taken_receipts",
	};

	return psprintf(PG_STAT_TMP_DIR "/outbox_cdc.%u.%s.%s", MyDatabaseId, pipeline_id,
					suffixes[kind]);
}

void
scratch_write(const char *path, const void *data, size_t size)
{
	FILE *file = AllocateFile(path, PG_BINARY_W);

	if (file == NULL || fwrite(data, size, 1, file) != 1 || FreeFile(file) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not write file \"%s\": %m", path));
}

bool
scratch_read(const char *path, StringInfo contents)
{
	FILE *file = AllocateFile(path, PG_BINARY_R);
	struct stat status;

	if (file == NULL && errno == ENOENT)
		return false;
	if (file == NULL || fstat(fileno(file), &status) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not open file \"%s\": %m", path));

	initStringInfo(contents);
	enlargeStringInfo(contents, (int) Min(status.st_size, PG_INT32_MAX));
	contents->len = (int) fread(contents->data, 1, status.st_size, file);
	if (ferror(file) || FreeFile(file) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not read file \"%s\": %m", path));
	return true;
}

void
scratch_remove_all(const char *pipeline_id)
{
	for (int kind = 0; kind < SCRATCH_KINDS; kind++)
		(void) unlink(scratch_path(pipeline_id, kind));
}

/*
 * scratch_file.c
 *		A pipeline's files that outlive its processes, but need not outlive the machine.
 */
#include "postgres.h"

#include <fcntl.h>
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
		[SCRATCH_DEAD_LETTER] = "letter", [SCRATCH_WORKER] = "worker",
		[SCRATCH_SPOOLER] = "spooler",	  [SCRATCH_READER] = "reader",
		[SCRATCH_RECEIPTS] = "receipts",  [SCRATCH_TAKEN_RECEIPTS] = "taken_receipts",
		[SCRATCH_MARKS] = "marks",		  [SCRATCH_TAKEN_MARKS] = "taken_marks",
		[SCRATCH_SEGMENT] = "segment",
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

/* Returns false if the file has been renamed meanwhile, so that its reader may miss the data. */
static bool
append_once(const char *path, const void *data, size_t size, const char *consequence)
{
	int file = BasicOpenFile(path, O_WRONLY | O_CREAT | O_APPEND | PG_BINARY);
	struct stat written;
	struct stat present;
	bool is_done = true;

	/* A short write sets no errno, and means that the disk is full. */
	errno = file < 0 ? errno : ENOSPC;
	if (file >= 0 && write(file, data, size) == (ssize_t) size && fstat(file, &written) == 0)
		is_done = stat(path, &present) == 0 && present.st_ino == written.st_ino;
	else
	{
		ereport(LOG, errcode_for_file_access(), errmsg("could not write file \"%s\": %m", path),
				errdetail_internal("%s", consequence), errhidecontext(true));

		/* The file may end in a part of an entry, and whatever followed that would be misread. */
		(void) unlink(path);
	}
	if (file >= 0)
		(void) close(file);
	return is_done;
}

void
scratch_append(const char *path, const void *data, size_t size, const char *consequence)
{
	while (!append_once(path, data, size, consequence))
		;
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

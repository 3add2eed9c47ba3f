/*
 * change_filter.h
 *		Drops the changes of uncaptured tables before PostgreSQL buffers them.
 */
#ifndef OUTBOX_CDC_WORKER_DECODING_CHANGE_FILTER_H
#define OUTBOX_CDC_WORKER_DECODING_CHANGE_FILTER_H

#include "replication/logical.h"

#include "catalog/capture.h"
#include "compat.h"

/*
 * What the plugin would do with the changes that the WAL has for a file.
 */

/* That of a TOAST table's file is that of its table. All zeros means that the changes are kept. */
typedef struct FileUse
{
	bool is_unwanted;
	Oid table;				 /* invalid if there is no such file */
	Oid counted_file;		 /* the number of the file whose changes have ordinals; or invalid */
	int withheld_operations; /* as in CachedRelation */
} FileUse;

/* Under the historic snapshot in force. It opens no table of a user's. */
extern FileUse file_use_read(const Capture *capture, const DataFile *file);

extern void change_filter_start(LogicalDecodingContext *context, const Capture *captured);

/* Call for each record that has been read. If it returns true, PostgreSQL must not process it. */
extern bool change_filter_takes_record(void);

#endif

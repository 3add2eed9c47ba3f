/*
 * file_use.h
 *		What the plugin would do with the changes that the WAL has for a file.
 */
#ifndef OUTBOX_CDC_WORKER_DECODING_FILE_USE_H
#define OUTBOX_CDC_WORKER_DECODING_FILE_USE_H

#include "catalog/capture.h"
#include "compat.h"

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

#endif

/*
 * capture.h
 *		Everything that decoding needs to know, read once before it starts.
 */
#ifndef OUTBOX_CDC_CAPTURE_H
#define OUTBOX_CDC_CAPTURE_H

#include "config/pipeline.h"
#include "config/publication.h"

typedef struct Capture
{
	const Options *options;
	List *table_options; /* of TableOptions */
	uint32 epoch;
	const char *publication_name;

	/*
	 * A publication that a pipeline made is only a list of tables. It publishes no operation in
	 * PostgreSQL's eyes, so no later DDL can make it refuse the application's updates.
	 */
	bool publication_is_table_list;

	/*
	 * The publication as it was at repaired_lsn, or NULL. It stands in for earlier WAL in which
	 * the publication is missing or filtered; otherwise no repair could get past that WAL.
	 */
	const TableSelection *repaired;
	XLogRecPtr repaired_lsn;
} Capture;

extern Capture *capture_for_pipeline(const Pipeline *pipeline);

/* For the plugin on its own: settings that include publication.name. */
extern Capture *capture_for_settings(const char *source_name, List *settings);

extern const Options *capture_table_options(const Capture *capture, Oid table);

/* The OPERATION_* bits to publish for a table that the selection covers. */
extern int capture_operations(const Capture *capture, const TableSelection *selection, Oid table);

#endif

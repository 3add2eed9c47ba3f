/*
 * capture.h
 *		Everything that decoding needs to know, read once before it starts.
 */
#ifndef OUTBOX_CDC_CATALOG_CAPTURE_H
#define OUTBOX_CDC_CATALOG_CAPTURE_H

#include "catalog/emit_key.h"
#include "catalog/hidden.h"
#include "catalog/pipeline.h"
#include "catalog/publication.h"
#include "catalog/takeover.h"
#include "protocol/position.h"

typedef struct TableOptions
{
	Oid table;
	bool is_outbox;
	XLogRecPtr removed_at; /* if valid, it is kept only for the changes that it made before */
	const Options *options;
} TableOptions;

typedef struct Capture
{
	const char *name; /* of the pipeline or the slot */
	const Options *options;
	List *table_options;		  /* of TableOptions, in OID order */
	List *tables_with_options;	  /* their OIDs */
	List *outboxes;				  /* likewise */
	const pg_uuid_t *pipeline_id; /* NULL for the plugin on its own */
	uint32 epoch;
	List *skipped_events;	  /* of EventPosition */
	const EmitKey *emit_key;  /* NULL without the extension */
	const Takeover *takeover; /* only until the pipeline has delivered an event */
	const char *publication_name;
	Hidden *hidden; /* NULL if nothing is hidden, by the options or from memory */

	/*
	 * A publication that a pipeline made is only a list of tables. It publishes no operation in
	 * PostgreSQL's eyes, so no later DDL can make it refuse the application's updates.
	 */
	bool publication_is_table_list;

	/*
	 * The publication as it was at repaired_lsn, or NULL. It stands in for earlier WAL in which
	 * the publication is missing; otherwise no repair could get past that WAL.
	 */
	const TableSelection *repaired;
	XLogRecPtr repaired_lsn;
} Capture;

extern Capture *capture_for_pipeline(const Pipeline *pipeline);

/* The same for questions about one table: it has no options but those of it and its ancestors. */
extern Capture *capture_for_table(const Pipeline *pipeline, Oid table);

/* Whether it is one of the lists of tables and schemas; whether it is that or chooses columns. */
extern bool option_lists_tables(const char *name);
extern bool option_affects_hiding(const char *name);

/* False only if the pipeline hides no column and excludes no table. This is quick. */
extern bool capture_may_hide(const Pipeline *pipeline);

/*
 * Has only the options that choose tables and columns, so that no other can make DDL fail. Unless
 * the list is NIL, it has no tables' options but those of these tables and their ancestors.
 */
extern Capture *capture_for_hiding(const Pipeline *pipeline, List *tables);

/* For the plugin on its own: settings that include publication.name. */
extern Capture *capture_for_settings(const char *source_name, List *settings);

/*
 * The publication, with the lists of names. NULL if it does not exist; the second raises instead.
 */
extern TableSelection *capture_selection(const Capture *capture);
extern TableSelection *capture_require_selection(const Capture *capture);

/* While decoding a commit: the same, or the repaired one. */
extern const TableSelection *capture_selection_at(const Capture *capture, XLogRecPtr commit_lsn);

/* As publication_tables(). Raises an error if the publication does not exist. */
extern List *capture_tables(const Capture *capture);

/* NULL for a table that has none of its own. */
extern const TableOptions *capture_find_table(const Capture *capture, Oid table);

extern const Options *capture_table_options(const Capture *capture, Oid table);
extern bool capture_is_outbox(const Capture *capture, Oid table);

/* The OPERATION_* bits to publish for a table that the selection covers; of an outbox, inserts. */
extern int capture_operations(const Capture *capture, const TableSelection *selection, Oid table);

#endif

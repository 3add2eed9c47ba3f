/*
 * capture.h
 *		Everything that decoding needs to know, read once before it starts.
 */
#ifndef OUTBOX_CDC_CATALOG_CAPTURE_H
#define OUTBOX_CDC_CATALOG_CAPTURE_H

#include "catalog/emit.h"
#include "catalog/filter_columns.h"
#include "catalog/hidden.h"
#include "catalog/pipeline.h"
#include "catalog/progress.h"
#include "catalog/publication.h"
#include "catalog/table_options.h"
#include "common/event_id.h"
#include "protocol/position.h"

typedef struct Capture
{
	const char *name; /* of the pipeline or the slot */
	const Options *options;
	List *table_options;		  /* of TableOptions, in OID order */
	List *tables_with_options;	  /* their OIDs */
	List *outboxes;				  /* likewise */
	List *with_former_options;	  /* the OIDs of those that have some, in any order */
	List *formerly_chosen;		  /* for decoding: the TableOptions with was_chosen */
	const pg_uuid_t *pipeline_id; /* NULL for the plugin on its own */
	uint32 epoch;
	List *skipped_events;	  /* of EventPosition */
	const EmitKey *emit_key;  /* NULL without the extension */
	const Takeover *takeover; /* only until the pipeline has delivered an event */
	const char *publication_name;
	Oid owner;				 /* as in Pipeline */
	const struct Gift *gift; /* for decoding; may be NULL */
	Hidden *hidden;			 /* NULL if nothing is hidden, by the options or from memory */
	const FilterColumns *filter_columns; /* or NULL */

	/* For a reader who must not learn what a value hashes to: a word stands for every hash. */
	bool withholds_hashes;

	/*
	 * A publication that a pipeline made is only a list of tables. It is created with publish = '',
	 * because PostgreSQL refuses updates and deletes on a published table that lacks a replica
	 * identity, and later DDL could make the application meet that error.
	 */
	bool publication_is_table_list;

	/*
	 * The publication as it was at repaired_lsn, or NULL. It is used for earlier WAL in which the
	 * publication is missing. Otherwise decoding could not get past that WAL once a dropped
	 * publication is created again, nor go on from a connector that had none. A transaction that
	 * commits later can still have changes from before repaired_xid created the publication.
	 */
	const TableSelection *repaired;
	XLogRecPtr repaired_lsn;
	TransactionId repaired_xid;
} Capture;

/*
 * Whether cdc_skip() was given this event. Skipping one record of a change skips all of its
 * records, but a schema change is skipped separately from the change before it.
 */
static inline bool
capture_skips_event(const Capture *capture, EventPosition event)
{
	ListCell *cell;

	foreach (cell, capture->skipped_events)
	{
		const EventPosition *skipped = lfirst(cell);

		if (skipped->commit_lsn == event.commit_lsn &&
			event_change_number(skipped->ordinal) == event_change_number(event.ordinal) &&
			(event_part(skipped->ordinal) == PART_SCHEMA_CHANGE) ==
				(event_part(event.ordinal) == PART_SCHEMA_CHANGE))
			return true;
	}
	return false;
}

/* Raises an error if a stored option of the pipeline or of any of its tables is bad. */
extern Capture *capture_for_pipeline(const Pipeline *pipeline);

/*
 * The same, for questions about one table. It reads the options of only that table and its
 * ancestors.
 */
extern Capture *capture_for_table(const Pipeline *pipeline, Oid table);

/* The same, for these tables and all below them. NIL stands for all tables. */
extern Capture *capture_for_trees(const Pipeline *pipeline, List *tables);

/* One of the first two, by whether the OID is valid, for monitoring. NULL if an option is bad. */
extern Capture *capture_if_valid(const Pipeline *pipeline, Oid table);

/*
 * For a capture that is to decode. A table that DDL has given other options then has the former
 * ones under a historic snapshot from before that DDL.
 */
extern void capture_add_former_options(Capture *capture, const Pipeline *pipeline);

/* For a capture that outlives its transaction. Its row filters then keep to their columns. */
extern void capture_add_filter_columns(Capture *capture);

/* False only if the pipeline hides no column and excludes no table. This is quick. */
extern bool capture_may_hide(const Pipeline *pipeline);

/* The pipeline's own settings that decide what is hidden, as a text that is only to be compared. */
extern char *capture_hiding_settings(const Pipeline *pipeline);

/*
 * A capture with only the options that choose tables and columns, so that no other option can make
 * the application's DDL fail. Unless the list is NIL, it reads the options of only these tables and
 * their ancestors.
 */
extern Capture *capture_for_hiding(const Pipeline *pipeline, List *tables);

/* The same, with snapshot.mode, skipped.operations and tombstones.on.partition.drop. */
extern Capture *capture_for_ddl(const Pipeline *pipeline, List *tables);

/* For the plugin on its own: settings that include publication.name. */
extern Capture *capture_for_settings(const char *source_name, List *settings);

/*
 * The publication, combined with the include and exclude lists. If it does not exist, the first
 * returns NULL and the second raises an error.
 */
extern TableSelection *capture_selection(const Capture *capture);
extern TableSelection *capture_require_selection(const Capture *capture);

/* Sets the repaired publication to the present one. Raises an error if there is none. */
extern void capture_keep_publication(Capture *capture);

/* capture_selection() while decoding a commit. It falls back on the repaired publication. */
extern const TableSelection *capture_selection_at(const Capture *capture, XLogRecPtr commit_lsn);

/* As publication_tables(). Raises an error if the publication does not exist. */
extern List *capture_tables(const Capture *capture);

/* NULL for a table that has no options of its own. */
extern const TableOptions *capture_find_table(const Capture *capture, Oid table);

/* The table's own options if it has any, or else the pipeline's. */
extern const Options *capture_table_options(const Capture *capture, Oid table);
extern bool capture_is_outbox(const Capture *capture, Oid table);

/* A value of row.filter, and the table whose columns it names. */
typedef struct TableFilter
{
	Oid table;
	const char *text;
} TableFilter;

/* The value of row.filter that the table has been given itself, or NULL. */
extern const char *capture_own_row_filter(const Capture *capture, Oid table);

/* The TableFilters that a table's rows must pass, if it is captured as "topmost". */
extern List *capture_row_filters(const Capture *capture, Oid table, Oid topmost);

/* The same as one condition, or NULL. A table that is not captured gets the one it would have. */
extern const char *capture_row_filter_text(const Capture *capture, const TableSelection *selection,
										   Oid table);

/* The OPERATION_* bits to publish for a covered table. An outbox has at most inserts. */
extern int capture_operations(const Capture *capture, const TableSelection *selection, Oid table);

/* A table whose name records have: a captured one, or a leaf if publish.via.partition.root is off.
 */
typedef struct PublishedRelation
{
	Oid table;
	Oid topmost; /* the captured table, whose options apply */
} PublishedRelation;

/* The PublishedRelations of the selection. An outbox is always one table. Takes no lock. */
extern List *capture_published_tables(const Capture *capture, const TableSelection *selection);

#endif

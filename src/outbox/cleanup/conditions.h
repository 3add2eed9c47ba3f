/*
 * conditions.h
 *		What the pipelines of an outbox table together demand of a row before it may be deleted.
 */
#ifndef OUTBOX_CDC_OUTBOX_CLEANUP_CONDITIONS_H
#define OUTBOX_CDC_OUTBOX_CLEANUP_CONDITIONS_H

#include "nodes/pg_list.h"

#include "options/options.h"

/*
 * When an outbox table's delivered rows may be deleted.
 */

/* The column that tells a row's age; NULL if the retention needs none. Errors if there is none. */
extern const char *retention_age_column(Oid table, const Options *options);

typedef struct AgeLimit
{
	const char *column;
	int64 retention; /* in microseconds */
} AgeLimit;

/* A pipeline that must have delivered a row. */
typedef struct Deliverer
{
	const char *pipeline_id;
	uint64 snapshot_end; /* a snapshot has sent the rows of all transactions before this one */
} Deliverer;

typedef struct OutboxTerms
{
	List *deliverers;
	int64 retention; /* the longest of theirs */
	List *age_limits;
	uint64 captured_from; /* a row of an earlier transaction may never be delivered */
	List *skipped_xids;	  /* nor may one of these */
} OutboxTerms;

/* Locks the table. Returns false if none of its rows may be deleted now. */
extern bool outbox_terms_read(Oid table, OutboxTerms *terms);

#endif

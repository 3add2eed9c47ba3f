/*
 * ddl_note.h
 *		What the session that runs DDL tells decoding, where the catalog does not show it.
 *
 * A note outlives the rollback of its subtransaction, and one may be found that nobody wrote. So
 * none but NOTE_DESCRIBED can do more than cause a repair.
 */
#ifndef OUTBOX_CDC_CATALOG_DDL_NOTE_H
#define OUTBOX_CDC_CATALOG_DDL_NOTE_H

#include "access/attnum.h"

typedef enum DdlNote
{
	NOTE_DESCRIBED,	  /* a rewrite of the table changes no column that lacks the next note */
	NOTE_RECOMPUTED,  /* a rewrite gives the column new values */
	NOTE_NAME_REUSED, /* the new column has the name of one that was dropped */
	NOTE_UNLOGGED,	  /* the table has been unlogged for some of the transaction */
} DdlNote;

/* Adds a note to the current transaction. The column is 0 for a note about the whole table. */
extern void ddl_note_write(DdlNote note, Oid table, AttrNumber column);

/* The note arrives as an invalidation of this system cache, with this hash value. */
#define DDL_NOTE_CACHE TRFTYPELANG
extern uint32 ddl_note_hash(DdlNote note, Oid table, AttrNumber column);

#endif

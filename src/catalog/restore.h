/*
 * restore.h
 *		Loads the rows that a dump has for one of our tables, less those that do not fit.
 */
#ifndef OUTBOX_CDC_CATALOG_RESTORE_H
#define OUTBOX_CDC_CATALOG_RESTORE_H

#include "nodes/parsenodes.h"

typedef struct Staging Staging;

/* Changes a COPY into one of our tables, so that it fills a temporary staging table instead. */
extern Staging *restore_begin(CopyStmt *copy);

/* After the COPY, moves the rows that fit into our table, and warns about the others. */
extern void restore_finish(const Staging *staging);

#endif

/*
 * keyset.h
 *		Keyset pagination: reads a table in the order of a unique index, from a resume key on.
 */
#ifndef OUTBOX_CDC_SNAPSHOT_KEYSET_H
#define OUTBOX_CDC_SNAPSHOT_KEYSET_H

#include "executor/tuptable.h"
#include "lib/stringinfo.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

#include "common/record.h"

typedef struct KeysetScan KeysetScan;

extern void keyset_append_column(StringInfo key, Form_pg_attribute column, Datum value);

extern KeysetScan *keyset_open(Relation table, Snapshot snapshot, TupleTableSlot *slot);
extern bool keyset_seek(KeysetScan *scan, const bytea *resume_key);
extern bool keyset_find(KeysetScan *scan, Bytes key);
extern bool keyset_next(KeysetScan *scan);
extern bytea *keyset_resume_key(const KeysetScan *scan);
extern void keyset_close(KeysetScan *scan);

#endif

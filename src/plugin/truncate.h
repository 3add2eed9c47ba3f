/*
 * truncate.h
 *		Decides whether a truncate is told with a "t" record, or is drift.
 */
#ifndef OUTBOX_CDC_PLUGIN_TRUNCATE_H
#define OUTBOX_CDC_PLUGIN_TRUNCATE_H

#include "plugin/relation_cache.h"

/* One TRUNCATE statement. */
typedef struct Truncation
{
	RecordSink *sink;
	List *relids; /* of all that it has emptied */
} Truncation;

extern Truncation truncation_begin(RecordSink *sink, Relation *relations, int count);

/*
 * For each of those relations whose truncates are published. Reports any drift, and returns whether
 * the truncate is to be routed, having told the entry's table which topics take it. It may wait.
 */
extern bool truncation_prepare(const Truncation *truncation, Relation relation,
							   CachedRelation *entry);

/*
 * For a sink that has been asked about a truncate's record: returns whether such a topic is to go
 * without it, and reports any drift. It reads no catalog, and may wait.
 */
extern bool truncate_withhold(RecordSink *sink, TopicDescription topic, Oid table,
							  const RecordCondition *condition);

#endif

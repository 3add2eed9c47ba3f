/*
 * dry_run_end.c
 *		Decides whether a pipeline may go on by itself after a dry run.
 *
 * After a dry run, reconcile.c accepts the gap unasked, and the repair then overwrites the topics
 * with this server's rows. But dry runs are what copies of a server are in, and the WAL that would
 * have betrayed a copy is gone. So in any doubt the operator must adopt the pipeline.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "kafka_client/publisher_conn.h"
#include "worker/core/state.h"
#include "worker/dry_run_end.h"
#include "worker/position/identity.h"

static const char *
doubt_about_offset(const Pipeline *pipeline, const StoredOffset *offset)
{
	if (pipeline->dry_run_in != MyDatabaseId)
		return "this database is a copy of the one in which it began";
	if (offset->source.timeline != identity_of_this_server(0).timeline)
		return "the offset is from before this server was promoted or restored";
	if (offset->position.lsn > pipeline->offset_limit)
		return "another copy of this server has written the offset";
	return NULL;
}

/* A migration that is run on a staging server makes a pipeline with production's topics. */
static const char *
doubt_without_offset(const Pipeline *pipeline)
{
	const char *topic = options_offset_topic(MyWorker.options);

	if (topic == NULL)
		return pipeline->is_moving ? NULL : "no offset shows whether the topics are this server's";
	if (pipeline->offset_topic != NULL)
		return psprintf("topic \"%s\" lacks the pipeline's offset", topic);
	if (publisher->offset_answer.has_other_keys)
		return psprintf("topic \"%s\" has the offset of another pipeline, which may be writing to "
						"the same topics",
						topic);
	return NULL;
}

void
dry_run_end_require_own_topics(const StoredOffset *offset)
{
	const Pipeline *pipeline = MyWorker.pipeline;
	const char *doubt =
		offset ? doubt_about_offset(pipeline, offset) : doubt_without_offset(pipeline);

	if (doubt != NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errreason(REASON_IDENTITY_CHANGED), errmsg("the dry run has ended, but %s", doubt),
			errhint("If this is a copy, turn outbox_cdc.dry_run on again, or give it brokers of "
					"its own with cdc_move(). If the topics are this server's to write: SELECT "
					"cdc_resolve('%s', 'adopt').",
					pipeline->name));
}

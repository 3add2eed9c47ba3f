/*
 * topic_marks.c
 *		Reads and writes outbox_cdc.topic_mark, which has a row for each topic that is known.
 */
#include "postgres.h"

#include "common/string.h"

#include "catalog/query.h"
#include "catalog/topic_marks.h"
#include "common/scratch_file.h"

/* The file is never synced, so after a crash of the machine it may hold anything. */
static bool
is_sound(const TopicMark *mark)
{
	size_t length = strnlen(mark->topic, MARKED_NAME_SIZE);

	return mark->end > 0 && mark->partition >= 0 && mark->partition <= PG_INT32_MAX &&
		   length < MARKED_NAME_SIZE && pg_is_ascii(mark->topic);
}

static void
store(const Pipeline *pipeline, const TopicMark *mark)
{
	catalog_run("INSERT INTO outbox_cdc.topic_mark"
				" VALUES ($1::uuid, $2, $3::bigint, $4::integer, $5::bigint, $6::bigint)"
				" ON CONFLICT (pipeline, topic) DO UPDATE"
				"   SET (cluster_hash, partition, end_offset, began_before_ms) ="
				"       ($3::bigint, $4::integer, $5::bigint, $6::bigint)",
				pipeline->id, mark->topic, int_to_text(mark->cluster), int_to_text(mark->partition),
				int_to_text(mark->end), int_to_text(mark->time));
}

void
topic_marks_store_blank(const Pipeline *pipeline, const char *topic)
{
	TopicMark blank = {0};

	strlcpy(blank.topic, topic, sizeof(blank.topic));
	store(pipeline, &blank);
}

void
topic_marks_store_file(const Pipeline *pipeline, const char *path)
{
	StringInfoData contents;
	const TopicMark *marks;

	if (!scratch_read(path, &contents))
		return;
	marks = (const TopicMark *) contents.data;
	for (const TopicMark *mark = marks; mark < marks + contents.len / sizeof(TopicMark); mark++)
		if (is_sound(mark))
			store(pipeline, mark);
}

List *
topic_marks_list(const Pipeline *pipeline)
{
	List *rows =
		catalog_run("SELECT * FROM outbox_cdc.topic_mark WHERE pipeline = $1::uuid", pipeline->id);
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		TopicMark *mark = palloc(sizeof(TopicMark));

		*mark = (TopicMark){row_get_int(row, "cluster_hash"), row_get_int(row, "partition"),
							row_get_int(row, "end_offset"), row_get_int(row, "began_before_ms")};
		strlcpy(mark->topic, row_get_text(row, "topic"), MARKED_NAME_SIZE);
		lfirst(cell) = mark;
	}
	return rows;
}

void
topic_marks_forget(const Pipeline *pipeline)
{
	catalog_run("DELETE FROM outbox_cdc.topic_mark WHERE pipeline = $1::uuid", pipeline->id);
}

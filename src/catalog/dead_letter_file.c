/*
 * dead_letter_file.c
 *		Carries a dead letter from a worker to its manager.
 *
 * It may be larger than the shared memory that a container allows.
 */
#include "postgres.h"

#include "catalog/dead_letter_store.h"
#include "common/scratch_file.h"
#include "snapshot/message.h"

typedef struct LetterHead
{
	uint32 epoch;
	Oid table;
	XLogRecPtr commit_lsn;
} LetterHead;

void
letter_write_file(const Pipeline *pipeline, const Record *record, const char *error)
{
	LetterHead head = {pipeline->epoch, record_table(record), record->event.commit_lsn};
	RecordSchema key_schema = {.sink_handle = 1};
	RecordSchema value_schema = {.sink_handle = 2};
	Record numbered = *record;
	StringInfoData out;

	if (record->key_schema != NULL)
	{
		key_schema.definition = record->key_schema->definition;
		numbered.key_schema = &key_schema;
	}
	if (record->value_schema != NULL)
	{
		value_schema.definition = record->value_schema->definition;
		numbered.value_schema = &value_schema;
	}

	initStringInfo(&out);
	message_put_counted(&out, (Bytes){(const char *) &head, sizeof(head)});
	message_put_counted(&out, (Bytes){error, (int) strlen(error) + 1});
	message_put_counted(&out, key_schema.definition);
	message_put_counted(&out, value_schema.definition);
	message_put_topic(&out, record->topic);
	message_put_record(&out, &numbered, 0);
	scratch_write(scratch_path(pipeline->id, SCRATCH_LETTER), out.data, out.len);
	pfree(out.data);
}

Letter *
letter_read_file(const Pipeline *pipeline)
{
	Letter *letter = palloc0(sizeof(Letter));
	StringInfoData contents;
	LetterHead head;
	Bytes rest;

	if (!scratch_read(scratch_path(pipeline->id, SCRATCH_LETTER), &contents))
		return NULL;
	rest = (Bytes){contents.data, contents.len};
	memcpy(&head, message_take_counted(&rest).data, sizeof(head));
	letter->epoch = head.epoch;
	letter->source.table = head.table;
	letter->error = message_take_counted(&rest).data;
	letter->schemas[0].definition = message_take_counted(&rest);
	letter->schemas[1].definition = message_take_counted(&rest);
	letter->topic = message_take_topic(&rest);
	message_take_record(&rest, &letter->topic, letter->schemas, &letter->record);
	letter->record.source = &letter->source;
	letter->record.event.commit_lsn = head.commit_lsn;
	return letter;
}

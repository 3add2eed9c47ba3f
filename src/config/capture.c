/*
 * capture.c
 *		Gathers a pipeline's options, its tables' options and its publication.
 */
#include "postgres.h"

#include "config/capture.h"
#include "config/catalog.h"

typedef struct TableOptions
{
	Oid table;
	const Options *options;
} TableOptions;

Capture *
capture_for_pipeline(const Pipeline *pipeline)
{
	Capture *capture = palloc0(sizeof(Capture));
	List *rows = catalog_run("SELECT tbl::oid, options FROM outbox_cdc.table_options"
							 " WHERE pipeline = $1::uuid",
							 pipeline->id);
	ListCell *cell;

	capture->options = pipeline_options(pipeline);
	capture->epoch = pipeline->epoch;
	capture->publication_name = pipeline->publication_name;
	capture->publication_is_table_list = pipeline->owns_publication;
	foreach (cell, rows)
	{
		char **row = lfirst(cell);
		TableOptions *entry = palloc(sizeof(TableOptions));

		entry->table = atooid(row[0]);
		entry->options =
			options_for_table(capture->options, settings_from_jsonb(jsonb_from_text(row[1])));
		capture->table_options = lappend(capture->table_options, entry);
	}
	return capture;
}

Capture *
capture_for_settings(const char *source_name, List *settings)
{
	Capture *capture = palloc0(sizeof(Capture));

	capture->options = options_for_pipeline(source_name, settings);
	capture->epoch = 1;
	capture->publication_name = capture->options->publication_name;
	capture->publication_is_table_list =
		pipeline_owning_publication(capture->publication_name) != NULL;
	return capture;
}

const Options *
capture_table_options(const Capture *capture, Oid table)
{
	ListCell *cell;

	foreach (cell, capture->table_options)
	{
		const TableOptions *entry = lfirst(cell);

		if (entry->table == table)
			return entry->options;
	}
	return capture->options;
}

int
capture_operations(const Capture *capture, const TableSelection *selection, Oid table)
{
	int offered = capture->publication_is_table_list ? OPERATIONS_ALL : selection->operations;

	return offered & ~capture_table_options(capture, table)->skipped_operations;
}

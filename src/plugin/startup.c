/*
 * startup.c
 *		Reads plugin options, and the catalog, before decoding begins.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/defrem.h"
#include "utils/inval.h"
#include "utils/resowner.h"

#include "options/salt_log.h"
#include "plugin/startup.h"
#include "plugin/unmatched_names.h"
#include "route/hiding.h"
#include "shmem/process.h"

#define PIPELINE_OPTION "pipeline"

void
startup_with_present_catalog(void (*read)(LogicalDecodingContext *),
							 LogicalDecodingContext *decoding)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	if (IsTransactionState())
		read(decoding);
	else
	{
		bool was_flagged = process_flag_as_decoding(false);

		StartTransactionCommand();
		MemoryContextSwitchTo(context);
		read(decoding);
		CommitTransactionCommand();
		MemoryContextSwitchTo(context);
		CurrentResourceOwner = owner;
		(void) process_flag_as_decoding(was_flagged);
	}

	/* Decoding would take what is cached now for history. */
	InvalidateSystemCaches();
}

const Capture *
startup_capture_from_options(const LogicalDecodingContext *decoding)
{
	List *settings = NIL;
	const Setting *pipeline;
	const Capture *capture;
	ListCell *cell;

	/* The library need not have been preloaded. */
	salt_log_install();
	foreach (cell, decoding->output_plugin_options)
	{
		DefElem *option = lfirst(cell);
		Setting *setting = palloc(sizeof(Setting));

		setting->name = option->defname;
		setting->value = option->arg ? defGetString(option) : "true";
		settings = lappend(settings, setting);
	}

	pipeline = settings_find(settings, PIPELINE_OPTION);
	if (pipeline != NULL && list_length(settings) > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" cannot be combined with other options", PIPELINE_OPTION),
				errhint("Give \"publication.name\" instead, or change the pipeline with "
						"cdc_alter()."));

	if (pipeline != NULL)
		capture = capture_for_pipeline(pipeline_get(pipeline->value));
	else
		capture = capture_for_settings(NameStr(decoding->slot->data.name), settings);

	if (pipeline == NULL && settings_find(settings, "publication.name") == NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("the outbox_cdc plugin was not told which tables to publish"),
			errhint("Give the option \"%s\" or the option \"publication.name\".", PIPELINE_OPTION));

	/* A misspelt name would otherwise consume the slot's changes and print nothing. */
	if (publication_lookup(capture->publication_name) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("publication \"%s\" does not exist", capture->publication_name),
				errhint("SELECT pubname FROM pg_publication lists those that do."));

	/* Older changes may have today's hidden columns under other names. */
	if (pipeline == NULL && capture->hidden != NULL)
	{
		unmatched_names_refuse(&capture->options->filters);
		(void) hiding_remember(capture, hiding_all_tables(capture), MATCH_FOUND);
	}
	return capture;
}

/*
 * option_changes.h
 *		Compares options as users give them with those that are stored, and records changes.
 *
 * Values are compared as the text that an option is parsed from, so 12 equals "12" and true equals
 * "true". "stored" may be NULL for no options.
 */
#ifndef OUTBOX_CDC_COMMANDS_OPTION_CHANGES_H
#define OUTBOX_CDC_COMMANDS_OPTION_CHANGES_H

#include "catalog/pipeline.h"

/* One change to a pipeline, as users may read it. */
typedef struct Change
{
	const char *action; /* such as "add table" or "set option" */
	Oid table;			/* invalid for the pipeline itself */
	const char *option; /* without its salt; this and the values may be NULL */
	const char *old_value;
	const char *new_value;
} Change;

extern Change *change_create(const char *action, Oid table);

/* The Changes that come of merging these into the stored options of a table or the pipeline. */
extern List *option_changes_list(Oid table, Jsonb *stored, Jsonb *changes);

/* Enters Changes in the history, unless they are part of the pipeline's creation. */
extern void changes_record(const Pipeline *pipeline, List *changes);

/* The changes that turn the stored options into the wanted ones. A null resets an option. */
extern Jsonb *option_changes_between(Jsonb *stored, Jsonb *wanted);

/*
 * Whether the changes would leave the options as they are. The reset of an option that is unknown,
 * or not allowed in this scope, counts as a change, so that it gets its error.
 */
extern bool option_changes_are_idle(Jsonb *stored, Jsonb *changes, OptionScope scope);

/* Whether any of the Settings has a name that passes the test. */
extern bool option_changes_include(List *settings, bool (*is_of_concern)(const char *name));

#endif

/*
 * ownership.h
 *		What the commands check for a pipeline that has an owner, or for a caller who is that owner.
 *
 * A caller that is no superuser has been found to own the pipeline before it gets here.
 */
#ifndef OUTBOX_CDC_COMMANDS_OWNERSHIP_H
#define OUTBOX_CDC_COMMANDS_OWNERSHIP_H

#include "catalog/capture.h"

/*
 * Raises an error unless the caller may make these changes to the stored options, which may be
 * NULL. The scope is SCOPE_TABLE for a table's own. A value that is in force is no change.
 */
extern void ownership_check_options(Jsonb *stored, Jsonb *changes, OptionScope scope);

/*
 * For a call that gives all options of the named pipeline, which need not exist. An owner's are
 * checked, and returned with those that only a superuser can set. The second takes a document.
 */
extern Jsonb *ownership_complete_options(const char *name, Jsonb *given);
extern Jsonb *ownership_complete_document(const char *name, Jsonb *document);

/* Raises an error if the table, or one to be captured with it, is not the owner's. */
extern void ownership_require_table(const Pipeline *pipeline, const Capture *capture, Oid table);

/* For an owner's call only. Raises an error unless the table exists, and is wholly its own. */
extern void ownership_require_callers_table(const Pipeline *pipeline, Oid table);

/* For a pipeline that has just been inserted, and is about to get these options. */
extern void ownership_follow_create(const Pipeline *pipeline, Jsonb *given);

/* For a pipeline that is being dropped. */
extern void ownership_follow_drop(const Pipeline *pipeline);

#endif

/*
 * arguments.h
 *		The first steps of the SQL functions.
 */
#ifndef OUTBOX_CDC_COMMANDS_ARGUMENTS_H
#define OUTBOX_CDC_COMMANDS_ARGUMENTS_H

#include "fmgr.h"

#include "catalog/pipeline.h"
#include "catalog/xact_callback.h"

/* A strict function would answer a null argument by silently doing nothing. */
extern void require_no_null_arguments(FunctionCallInfo fcinfo);

/* Checks arguments, privileges and the server, for a function that changes something. */
extern void require_right_to_change(FunctionCallInfo fcinfo);

/* The same, and locks the pipeline that the first argument names. Later arguments may be null. */
extern Pipeline *lock_pipeline(FunctionCallInfo fcinfo, int required_arguments);

/* Locks it, and begins a new revision, which takes effect at commit and clears any failure. */
extern Pipeline *begin_pipeline_change(FunctionCallInfo fcinfo, Announcement what);

/* The same, where all arguments but the name may be null. */
extern Pipeline *begin_snapshot_change(FunctionCallInfo fcinfo);

/* The same, and gives the failure that is being cleared, or NULL. */
extern Pipeline *begin_pipeline_repair(FunctionCallInfo fcinfo, Failure **failure);

/* Keeps the statement out of the log whatever goes wrong, since options may hold a secret. */
extern Datum call_discreetly(PGFunction function, FunctionCallInfo fcinfo);

/* The session's role, even inside a SECURITY DEFINER function. */
extern const char *calling_role(void);

extern char *jsonb_to_text(Jsonb *value);

#endif

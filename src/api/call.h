/*
 * call.h
 *		What the SQL functions share: checking the caller and the arguments, and building a set of
 *		rows.
 */
#ifndef OUTBOX_CDC_API_CALL_H
#define OUTBOX_CDC_API_CALL_H

#include "datatype/timestamp.h"
#include "fmgr.h"

#include "catalog/pipeline.h"

/* Raises an error if any argument is null. */
extern void call_require_arguments(FunctionCallInfo fcinfo);

/* Returns a text argument, or NULL if it is null. */
extern char *call_text(FunctionCallInfo fcinfo, int number);

/*
 * For a function that only reads. Checks the caller's privileges, refuses nulls, and returns the
 * pipeline that the first argument names. For the second, a GRANT on the function is not enough.
 */
extern Pipeline *call_get_pipeline(FunctionCallInfo fcinfo);
extern Pipeline *call_get_own_pipeline(FunctionCallInfo fcinfo);

/* For a function that reports on all pipelines. Returns those that the caller may see. */
extern List *call_list_pipelines(FunctionCallInfo fcinfo);

/*
 * For a function that changes something. Checks the caller's privileges, that the server and the
 * catalog are ready for changes, and that no argument is null.
 */
extern void call_require_right(FunctionCallInfo fcinfo);

/* The same, but only the first argument is required. */
extern void call_require_right_and_name(FunctionCallInfo fcinfo);

/*
 * For a function that changes the pipeline that its first argument names. Checks the caller's
 * privileges, and returns the pipeline locked. Arguments after the required ones may be null.
 */
extern Pipeline *call_lock_pipeline(FunctionCallInfo fcinfo, int required_arguments);

/* The same with only the name required. If there is no such pipeline, a notice and NULL. */
extern Pipeline *call_lock_pipeline_if_exists(FunctionCallInfo fcinfo);

/*
 * Keeps the statement out of the server's log whatever goes wrong, for a function whose arguments
 * may hold a secret. The caller pops the callback off error_context_stack before it returns.
 */
extern void call_hide_statement(ErrorContextCallback *callback);

typedef struct ResultRows ResultRows;

extern ResultRows *result_begin(FunctionCallInfo fcinfo);

/*
 * Each of these sets one column of the next row. A column is null if it is not set, or if it is
 * given a NULL text, an invalid LSN, a pid of 0 or a time of 0.
 */
extern void result_set(ResultRows *result, const char *column, Datum value);
extern void result_set_text(ResultRows *result, const char *column, const char *text);
extern void result_set_lsn(ResultRows *result, const char *column, XLogRecPtr lsn);
extern void result_set_pid(ResultRows *result, const char *column, pid_t pid);
extern void result_set_time(ResultRows *result, const char *column, TimestampTz time);

extern void result_end_row(ResultRows *result);

#endif

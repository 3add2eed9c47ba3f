/*
 * result.h
 *		Builds the rows of a set-returning function, column by column.
 */
#ifndef OUTBOX_CDC_MONITOR_RESULT_H
#define OUTBOX_CDC_MONITOR_RESULT_H

#include "access/xlogdefs.h"
#include "fmgr.h"
#include "nodes/execnodes.h"

typedef struct ResultRows ResultRows;

extern ResultRows *result_begin(FunctionCallInfo fcinfo);

/* Each sets a column of the next row. Columns that are left unset are null. */
extern void result_set(ResultRows *result, const char *column, Datum value);
extern void result_set_text(ResultRows *result, const char *column, const char *text); /* or NULL */
extern void result_set_lsn(ResultRows *result, const char *column, XLogRecPtr lsn); /* or invalid */
extern void result_set_pid(ResultRows *result, const char *column, pid_t pid);		/* or 0 */

extern void result_end_row(ResultRows *result);

#endif

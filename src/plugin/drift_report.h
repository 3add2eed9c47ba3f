/*
 * drift_report.h
 *		Turns the drift that one change has caused in many tables into few problems.
 */
#ifndef OUTBOX_CDC_PLUGIN_DRIFT_REPORT_H
#define OUTBOX_CDC_PLUGIN_DRIFT_REPORT_H

#include "plugin/table_form.h"

/* Adds to a list that starts as NIL, unless there is no drift. The table must be captured. */
extern List *drift_report_add(List *report, Oid table, Oid captured_as, Drift drift);

/* Returns the Problems to store. It may reorder the list. */
extern List *drift_report_problems(List *report, const TableSelection *selection);

#endif

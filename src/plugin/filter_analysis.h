/*
 * filter_analysis.h
 *		Turns the text of row.filter into an expression over a table's columns.
 */
#ifndef OUTBOX_CDC_PLUGIN_FILTER_ANALYSIS_H
#define OUTBOX_CDC_PLUGIN_FILTER_ANALYSIS_H

#include "catalog/capture.h"

/*
 * For the table as the catalog snapshot in force shows it. A filter that does not fit the table
 * raises an error, with one exception: the result is NULL if the changes that are being decoded lie
 * in a past for which no filter could be set any more. Outside decoding, the LSN is not used.
 */
extern Node *filter_analyse(const Capture *capture, const TableFilter *filter,
							XLogRecPtr commit_lsn);

#endif

/*
 * tables.h
 *		Which tables a pipeline captures.
 */
#ifndef OUTBOX_CDC_TABLES_H
#define OUTBOX_CDC_TABLES_H

#include "config/capture.h"

/* Checks a table and adds it to the pipeline's publication. Returns false if it was there. */
extern bool tables_add(const Pipeline *pipeline, const Capture *capture, Oid table);

/* Raises an error if, under the present options, some table's events would lack their key. */
extern void tables_check_all(const Pipeline *pipeline);

#endif

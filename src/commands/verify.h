/*
 * verify.h
 *		Queues comparisons of tables with their topics, for cdc_verify().
 */
#ifndef OUTBOX_CDC_COMMANDS_VERIFY_H
#define OUTBOX_CDC_COMMANDS_VERIFY_H

#include "catalog/pipeline.h"

/* An invalid OID stands for all tables that can be compared. The pipeline is locked. */
extern void verify_tables(Pipeline *pipeline, Oid table, bool repair);

#endif

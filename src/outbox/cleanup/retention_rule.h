/*
 * retention_rule.h
 *		When an outbox table's delivered rows may be deleted.
 */
#ifndef OUTBOX_CDC_OUTBOX_CLEANUP_RETENTION_RULE_H
#define OUTBOX_CDC_OUTBOX_CLEANUP_RETENTION_RULE_H

#include "options/options.h"

/* The column that tells a row's age; NULL if the retention needs none. Errors if there is none. */
extern const char *retention_age_column(Oid table, const Options *options);

#endif

/*
 * routing_check.h
 *		Refuses at the call what would stop the worker at a table's first change.
 */
#ifndef OUTBOX_CDC_COMMANDS_ROUTING_CHECK_H
#define OUTBOX_CDC_COMMANDS_ROUTING_CHECK_H

#include "catalog/capture.h"

/* For a list of captured tables. Other tables count only where they want the same topic. */
extern void routing_check_tables(const Capture *capture, List *tables);

/* Of plain names in those of the settings that hide columns, if none of the tables has them. */
extern void routing_warn_of_unmatched_columns(List *settings, List *tables);

/* Whether changing the option can make that check fail. */
extern bool option_affects_routing(const char *name);

#endif

/*
 * option_changes.h
 *		Compares options as users give them with those that are stored.
 *
 * Values are compared as the text that an option is parsed from, so 12 equals "12" and true equals
 * "true". In both functions "stored" may be NULL for no options.
 */
#ifndef OUTBOX_CDC_COMMANDS_OPTION_CHANGES_H
#define OUTBOX_CDC_COMMANDS_OPTION_CHANGES_H

#include "options/option_value.h"

/* The changes that turn the stored options into the wanted ones. A null resets an option. */
extern Jsonb *option_changes_between(Jsonb *stored, Jsonb *wanted);

/*
 * Whether the changes would leave the options as they are. The reset of an option that is unknown,
 * or not allowed in this scope, counts as a change, so that it gets its error.
 */
extern bool option_changes_are_idle(Jsonb *stored, Jsonb *changes, OptionScope scope);

#endif

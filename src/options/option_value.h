/*
 * option_value.h
 *		Reads the value of one option. Private to this directory.
 */
#ifndef OUTBOX_CDC_OPTIONS_OPTION_VALUE_H
#define OUTBOX_CDC_OPTIONS_OPTION_VALUE_H

#include "options/options.h"

/* Each of these refuses a value that the option does not take. */
extern int option_parse_number(const OptionDefinition *option, const char *value);
extern int64 option_parse_size(const OptionDefinition *option, const char *value);
extern int64 option_parse_interval(const OptionDefinition *option, const char *value);
extern const char *option_parse_text(const OptionDefinition *option, const char *value);
extern const char *option_canonical_text(const OptionDefinition *option, const char *value);

/* Raises an error. A NULL hint lists the valid values. */
extern void option_refuse_value(const OptionDefinition *option, const char *hint);

/* A name as given, cut to a length that a message can quote. */
extern const char *option_clip_name(const char *name);
extern int option_edit_distance(const char *given, const char *valid);

#endif

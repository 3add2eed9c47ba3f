/*
 * registry.h
 *		The rules for the options of a schema registry.
 */
#ifndef OUTBOX_CDC_OPTIONS_REGISTRY_H
#define OUTBOX_CDC_OPTIONS_REGISTRY_H

#include "options/options.h"

/* These return the rule that is broken, or NULL. */
extern const char *registry_check_urls(const char *value);
extern const char *registry_check_user(const char *value);
extern const char *registry_check_path(const char *value);

/* Raises an error unless a pipeline with these options, or a table's, could reach its registry. */
extern void registry_require_options(const Options *options);

#endif

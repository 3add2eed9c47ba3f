/*
 * routing_options.h
 *		The options that decide where a table's events go, and what is in them.
 */
#ifndef OUTBOX_CDC_OPTIONS_ROUTING_OPTIONS_H
#define OUTBOX_CDC_OPTIONS_ROUTING_OPTIONS_H

#include "nodes/pg_list.h"

/* Text that has no default is NULL until it is set. */
typedef struct TopicOptions
{
	const char *template;
	const char *shared;
	const char *regex;
	const char *replacement;
	const char *rename_regex;
	const char *rename_replacement;
	bool key_names_table;
	const char *key_field;
	const char *key_field_regex;
	const char *key_field_replacement;

	/* The template was given to one table, with no word on keys: it is a name of its own. */
	bool is_tables_own;
} TopicOptions;

typedef struct CreationOptions
{
	const char *groups;
	List *rules; /* of Setting, under their whole names */
} CreationOptions;

typedef enum OriginChoice
{
	ORIGIN_ANY,
	ORIGIN_NONE,
} OriginChoice;

typedef struct FilterOptions
{
	const char *included_schemas;
	const char *excluded_schemas;
	const char *included_tables;
	const char *excluded_tables;
	bool ignore_builtin;

	/* option_filters_columns() takes these four to be together. */
	const char *included_columns;
	const char *excluded_columns;
	List *masks; /* of MaskRule */
	bool spare_keys;

	bool skip_unchanged;
	int origin;
	const char *excluded_origins;
} FilterOptions;

typedef enum DeleteHandling
{
	DELETE_TOMBSTONE,
	DELETE_DROP,
	DELETE_REWRITE,
	DELETE_REWRITE_WITH_TOMBSTONE,
	DELETE_TO_TOMBSTONE,
} DeleteHandling;

typedef struct FlattenOptions
{
	bool enabled;
	const char *fields;
	const char *field_prefix;
	const char *headers;
	const char *header_prefix;
	int deletes;
} FlattenOptions;

static inline bool
filters_origins(const FilterOptions *filters)
{
	return filters->origin == ORIGIN_NONE || filters->excluded_origins != NULL;
}

#endif

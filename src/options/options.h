/*
 * options.h
 *		Turns the settings of a pipeline or a table into checked Options.
 */
#ifndef OUTBOX_CDC_OPTIONS_OPTIONS_H
#define OUTBOX_CDC_OPTIONS_OPTIONS_H

#include "options/option_table.h"

/*
 * Finds the definition for a setting's name, which may hold parameters as those of masks do. For an
 * unknown name the first raises an error that names the nearest option, and the second returns
 * NULL.
 */
extern const OptionDefinition *option_lookup(const char *name);
extern const OptionDefinition *option_try_lookup(const char *name);

/*
 * These check settings and apply them: the first on top of the defaults, the second on top of the
 * pipeline's options. A setting that cannot be accepted raises an error that names the fix.
 */
extern Options *options_for_pipeline(const char *pipeline_name, List *settings);
extern Options *options_for_table(const Options *pipeline_options, List *settings);

/*
 * The Settings of all options that a table can have and that have a value, whether that is the
 * table's own, the pipeline's or the default. Names lack their salts.
 */
extern List *options_effective_for_table(List *pipeline_settings, List *table_settings);

/* The topic that holds the offset. NULL unless the pipeline stores offsets. */
extern const char *options_offset_topic(const Options *options);

/* The value of kafka.message.max.bytes, or its default. */
extern int options_largest_record(const Options *options);

/* The producer's transactional.id. NULL unless the pipeline uses Kafka transactions. */
extern const char *options_transactional_id(const Options *options, const char *pipeline_id);

/* These classify an option by its name. The last raises an error for an unknown one. */
extern bool option_is_for_kafka(const char *name);
extern bool option_is_for_outboxes(const char *name);
extern bool option_filters_columns(const char *name);

/* Whether a table's own value of it still applies once the table is a partition of another. */
extern bool option_binds_partitions(const char *name);

/* The text of row.filter. NULL if there is none, or if it is "true", which overrides a pipeline's.
 */
extern const char *options_row_filter(const Options *options);

/*
 * The first tells whether an option is one of the lists of tables and schemas. The second is true
 * for those too, and for all other options that decide what is hidden.
 */
extern bool option_lists_tables(const char *name);
extern bool option_affects_hiding(const char *name);

/* Raises an error unless a pipeline with these options, or a table's, could reach its registry. */
extern void options_require_registry(const Options *options);

#endif

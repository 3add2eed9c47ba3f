/*
 * options.h
 *		A pipeline's options: their definitions, and their values once checked.
 */
#ifndef OUTBOX_CDC_OPTIONS_OPTIONS_H
#define OUTBOX_CDC_OPTIONS_OPTIONS_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "common/wal_limits.h"
#include "options/routing_options.h"
#include "options/value_options.h"

#define KAFKA_OPTION_PREFIX "kafka."
#define KAFKA_FILE_OPTION "kafka.config.file"
#define DEFAULT_OFFSET_TOPIC_PREFIX "outbox_cdc.offsets."
#define TOPIC_NAME_MAX 249
#define NO_DURATION (-1)
#define DEFAULTS_OPTION "defaults"
#define SNAPSHOT_MODE_OPTION "snapshot.mode"
#define STRATEGY_OPTION "offset.mismatch.strategy"
#define SEEK_OPTION "slot.seek.to.known.offset.on.start"

/* Bits of a set of operations, in the order of the choices of skipped.operations. */
#define OPERATION_INSERT (1 << 0)
#define OPERATION_UPDATE (1 << 1)
#define OPERATION_DELETE (1 << 2)
#define OPERATION_TRUNCATE (1 << 3)
#define OPERATIONS_ALL ((1 << 4) - 1)
#define OPERATIONS_NEEDING_IDENTITY (OPERATION_UPDATE | OPERATION_DELETE)

typedef enum DefaultSet
{
	DEFAULTS_LOSSLESS,
	DEFAULTS_DEBEZIUM,
} DefaultSet;

typedef enum NameAdjustment
{
	ADJUST_NONE,
	ADJUST_AVRO,
	ADJUST_AVRO_UNICODE,
} NameAdjustment;

typedef enum Format
{
	FORMAT_JSON,
	FORMAT_AVRO,
	FORMAT_CLOUDEVENTS,
} Format;

typedef enum CloudEventsMode
{
	CLOUDEVENTS_STRUCTURED,
	CLOUDEVENTS_BINARY,
} CloudEventsMode;

typedef enum SubjectStrategy
{
	SUBJECT_AUTO,
	SUBJECT_TOPIC,
	SUBJECT_RECORD,
	SUBJECT_TOPIC_RECORD,
} SubjectStrategy;

typedef enum ErrorsPolicy
{
	ERRORS_STOP,
	ERRORS_DEAD_LETTER,
} ErrorsPolicy;

typedef enum OffsetStorage
{
	OFFSETS_IN_KAFKA,
	OFFSETS_NOWHERE,
} OffsetStorage;

typedef enum MismatchStrategy
{
	STRATEGY_FAIL,
	STRATEGY_TRUST_OFFSET,
	STRATEGY_TRUST_SLOT,
	STRATEGY_TRUST_GREATER_LSN,
} MismatchStrategy;

typedef enum SnapshotMode
{
	SNAPSHOT_MODE_INITIAL,
	SNAPSHOT_MODE_NO_DATA,
	SNAPSHOT_MODE_INITIAL_ONLY,
	SNAPSHOT_MODE_ALWAYS,
	SNAPSHOT_MODE_WHEN_NEEDED,
} SnapshotMode;

typedef enum Converter
{
	CONVERTER_STRING,
	CONVERTER_JSON,
	CONVERTER_BINARY,
} Converter;

typedef enum UpdateBehavior
{
	UPDATE_WARN,
	UPDATE_ERROR,
	UPDATE_FATAL,
} UpdateBehavior;

typedef enum MissingPlacement
{
	MISSING_ERROR,
	MISSING_IGNORE,
} MissingPlacement;

typedef enum PayloadBehavior
{
	PAYLOAD_IGNORE,
	PAYLOAD_KEEP,
} PayloadBehavior;

/* Text that has no default is NULL until it is set. */
typedef struct OutboxOptions
{
	const char *id_column;
	const char *route_column;
	const char *key_column;
	const char *payload_column;
	const char *type_column;
	const char *timestamp_column;
	const char *headers_column;
	const char *tracing_column;
	const char *schema_version_column;
	const char *placement;
	int missing_placement;
	bool error_on_missing;
	bool type_header;

	const char *topic_regex;
	const char *topic_replacement;
	const char *rename_regex;
	const char *rename_replacement;
	const char *allowed_topics;

	int key_converter;
	int value_converter;
	bool expand_json;
	int null_behavior;
	int empty_array_behavior;
	bool tombstone_on_empty;
	int update_behavior;

	/* Accepted for Debezium's sake. They are about spans, and we make none. */
	const char *tracing_operation;
	bool tracing_with_context_only;

	bool emit;
	const char *message_prefixes;
	int64 retention; /* in microseconds, or NO_DURATION */
	const char *age_column;
} OutboxOptions;

/* Text is NULL until it is set. */
typedef struct RegistryOptions
{
	const char *urls;
	const char *user;
	const char *password_file;
	const char *ca_file;
	int subject_strategy;
} RegistryOptions;

typedef enum Delivery
{
	DELIVERY_AT_LEAST_ONCE,
	DELIVERY_EXACTLY_ONCE,
} Delivery;

/* One name and value as given. A NULL value stands for the default. */
typedef struct Setting
{
	const char *name;
	const char *value;
} Setting;

/* Checked values. An enum option holds the index of its choice. */
typedef struct Options
{
	bool before_fillers;
	bool context_headers;
	bool event_id_header;
	bool key_follows_identity;
	bool key_schemas;
	bool publish_via_partition_root;
	bool replace_null_with_default;
	bool schema_changes;
	bool schema_defaults;
	bool seek_to_known_offset;
	bool slot_failover;
	bool stream_generated_columns;
	bool tombstones_on_delete;
	bool transaction_metadata;
	bool value_schemas;

	int cloudevents_mode;
	int delivery;
	int errors_policy;
	const char *excluded_message_prefixes;
	int field_name_adjustment;
	int format;
	int heartbeat_interval_ms; /* 0 for no heartbeats */
	const char *heartbeat_prefix;
	const char *heartbeat_topic; /* NULL unless set */
	const char *included_message_prefixes;
	const char *key_columns; /* NULL unless set */
	int max_producers;
	int max_queue_bytes;
	int mismatch_strategy;
	int offset_storage;
	const char *offset_topic;
	const char *propagated_columns; /* both NULL unless set */
	const char *propagated_types;
	const char *publication_name;
	const char *schema_change_topic; /* NULL unless set */
	int schema_name_adjustment;
	int skipped_operations;
	const char *slot_name;
	int snapshot_chunk_rows;
	int snapshot_mode;
	int snapshot_rows_per_second; /* 0 for no limit */
	const char *topic_delimiter;
	int topic_partitions;
	const char *topic_prefix;
	int topic_replicas;
	const char *transaction_topic;
	const char *whole_transaction_topic; /* these three are NULL unless set */
	const char *message_topic;
	const char *shadow_prefix;
	CreationOptions creation;
	TopicOptions topics;
	FilterOptions filters;
	FlattenOptions flatten;
	ValueOptions values;
	WalLimits wal;
	RegistryOptions registry;
	OutboxOptions outbox;

	/* The lists are of Setting, under librdkafka's own names. Each of these overrides the last. */
	List *kafka_defaults;
	const char *kafka_file; /* NULL unless set */
	List *kafka;
} Options;

typedef enum OptionType
{
	OPTION_BOOLEAN,
	OPTION_INTEGER,
	OPTION_ENUM,
	OPTION_SET,		 /* comma-separated choices, or "none" */
	OPTION_SIZE,	 /* bytes, or "none" */
	OPTION_INTERVAL, /* or "none" */
	OPTION_TEXT,
} OptionType;

/* Each scope includes those before it. */
typedef enum OptionScope
{
	SCOPE_CREATION, /* fixed by cdc_create() */
	SCOPE_PIPELINE,
	SCOPE_TABLE, /* a table may override the pipeline's value */
} OptionScope;

typedef struct OptionDefinition
{
	const char *name;
	OptionType type;
	OptionScope scope;
	size_t field;			   /* offset in Options; unused for kafka.* and "defaults" */
	const char *default_value; /* "<name>" stands for the pipeline's name */
	int min, max;			   /* of an integer, or of a text's length */
	const char *const *choices;
	const char *const *synonyms;				  /* pairs of another word and its choice */
	const char *(*check_text)(const char *value); /* returns the rule that is broken, or NULL */
	const char *debezium_default;				  /* where it differs from default_value */
	const char *description;
} OptionDefinition;

/* Ends with an entry whose name is NULL. */
extern const OptionDefinition option_definitions[];

/* NULL if the option is unset by default. */
extern const char *option_default(const OptionDefinition *option, DefaultSet defaults);

extern Setting *setting_create(const char *name, const char *value);
extern List *settings_from_jsonb(Jsonb *object);
extern Setting *settings_find(List *settings, const char *name);

extern void settings_require_within_limits(List *settings);
extern List *settings_merge(List *stored, List *changes);

/* Whether they give the option a value, rather than omit or reset it. */
extern bool settings_give(List *settings, const char *name);

/* NULL if there is none of exactly this name. */
extern const OptionDefinition *option_find(const char *name);

/* As option_lookup(), but NULL for an unknown name. */
extern const OptionDefinition *option_try_lookup(const char *name);

/* These raise an error that names the fix for any setting they cannot accept. */
extern const OptionDefinition *option_lookup(const char *name);
extern Options *options_for_pipeline(const char *pipeline_name, List *settings);
extern Options *options_for_table(const Options *pipeline_options, List *settings);

/* A copy without the blanks around it. */
extern char *trimmed(const char *value);

/* The pieces between separators, without the blanks around them. */
extern List *split_words(const char *text, char separator);

/* The snapshot.mode that an older name of Debezium's stands for; NULL for any other value. */
extern const char *renamed_snapshot_mode(const char *value);

extern bool topic_name_is_legal(const char *name);

/* NULL unless the pipeline stores offsets. */
extern const char *options_offset_topic(const Options *options);

/* Its kafka.message.max.bytes. */
extern int options_largest_record(const Options *options);

/* NULL unless it uses Kafka transactions. */
extern const char *options_transactional_id(const Options *options, const char *pipeline_id);

extern bool option_is_for_kafka(const char *name);
extern bool option_is_for_outboxes(const char *name);
extern bool option_filters_columns(const char *name);

/* The values that an option takes, in words. */
extern char *option_describe_values(const OptionDefinition *option);

#endif

/*
 * option_table.h
 *		The options that exist, and the struct that holds their checked values.
 *
 * To add an option, give it a field in Options or in one of its parts, an entry in
 * option_definitions in option_table.c, and a line in docs/reference/options.md.
 *
 * The field of an enum option is an int that holds the index of the choice, so each enum here must
 * be in the order of its option's choices.
 */
#ifndef OUTBOX_CDC_OPTIONS_OPTION_TABLE_H
#define OUTBOX_CDC_OPTIONS_OPTION_TABLE_H

#include "common/wal.h"
#include "options/option_value.h"
#include "options/topic_creation.h"

#define KAFKA_OPTION_PREFIX "kafka."
#define KAFKA_FILE_OPTION "kafka.config.file"
#define DEFAULT_OFFSET_TOPIC_PREFIX "outbox_cdc.offsets."
#define TOPIC_NAME_MAX 249
#define DEFAULT_MESSAGE_MAX_BYTES 1048576 /* the Java producer's max.request.size */
#define DEFAULTS_OPTION "defaults"
#define SNAPSHOT_MODE_OPTION "snapshot.mode"
#define ROW_FILTER_OPTION "row.filter"
#define PARTITION_DROP_OPTION "tombstones.on.partition.drop"
#define STRATEGY_OPTION "offset.mismatch.strategy"
#define GIVEN_TOPICS_OPTION "owner.topics"
#define MESSAGE_PREFIXES_OPTION "message.prefix.include.list"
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
	FORMAT_STRING,
} Format;

/* format_of_keys() resolves the first. */
typedef enum KeyFormat
{
	KEYS_AUTO,
	KEYS_JSON,
	KEYS_AVRO,
	KEYS_STRING,
	KEYS_INTEGER,
	KEYS_LONG,
} KeyFormat;

typedef enum CloudEventsMode
{
	CLOUDEVENTS_STRUCTURED,
	CLOUDEVENTS_BINARY,
	CLOUDEVENTS_DEBEZIUM,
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

/* What follows when a table becomes stale. options_drift_action() resolves the first. */
typedef enum DriftAction
{
	DRIFT_AUTO,
	DRIFT_REPAIR,
	DRIFT_REPORT,
	DRIFT_STOP,
} DriftAction;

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

/* A placeholder that starts with this gives its bytes in hexadecimal. */
#define HEX_PLACEHOLDER_PREFIX "hex:"

typedef enum BinaryMode
{
	BINARY_BYTES,
	BINARY_BASE64,
	BINARY_BASE64_URL_SAFE,
	BINARY_HEX,
} BinaryMode;

typedef enum DatatypeMode
{
	DATATYPES_LOSSLESS,
	DATATYPES_DEBEZIUM,
} DatatypeMode;

typedef enum DecimalFormat
{
	DECIMAL_FORMAT_BASE64,
	DECIMAL_FORMAT_NUMERIC,
} DecimalFormat;

typedef enum DecimalMode
{
	DECIMAL_LOSSLESS,
	DECIMAL_PRECISE,
	DECIMAL_DOUBLE,
	DECIMAL_STRING,
} DecimalMode;

typedef enum HstoreMode
{
	HSTORE_LOSSLESS,
	HSTORE_JSON,
	HSTORE_MAP,
} HstoreMode;

typedef enum IntervalMode
{
	INTERVAL_LOSSLESS,
	INTERVAL_NUMERIC,
	INTERVAL_STRING,
} IntervalMode;

typedef enum TimeMode
{
	TIME_LOSSLESS,
	TIME_ADAPTIVE,
	TIME_ADAPTIVE_TIME_MICROSECONDS,
	TIME_MICROSECONDS,
	TIME_NANOSECONDS,
	TIME_CONNECT,
	TIME_ISOSTRING,
} TimeMode;

typedef struct ValueOptions
{
	int binary_mode;
	int datatype_mode;
	int decimal_format;
	int decimal_mode;
	int hstore_mode;
	int interval_mode;
	int time_mode;
	int money_fraction_digits;
	int debezium_release; /* see options/debezium_release.h */
	bool include_unknown_types;
	const char *unavailable_placeholder; /* in the database's encoding */
} ValueOptions;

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

	/*
	 * Set if one table was given the option "topic" and no key.enforce.uniqueness. The topic is
	 * then taken to be that table's alone.
	 */
	bool is_tables_own;
} TopicOptions;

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
	bool include_children;
	bool ignore_builtin;

	/* These four must stay together, because option_filters_columns() goes by their offsets. */
	const char *included_columns;
	const char *excluded_columns;
	List *masks; /* of MaskRule */
	bool spare_keys;

	const char *rows; /* read it with options_row_filter() */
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
	DELETE_NULL_WITH_TOMBSTONE,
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

/* For the outermost fields of a key or a value. Each is NULL until it is set. */
typedef struct FieldOptions
{
	const char *included;
	const char *excluded;
	const char *renames;
	const char *casts;
	const char *inserted;
	const char *delimiter;
	const char *schema_name;
} FieldOptions;

static inline bool
filters_origins(const FilterOptions *filters)
{
	return filters->origin == ORIGIN_NONE || filters->excluded_origins != NULL;
}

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

typedef enum KeystoreType
{
	KEYSTORE_PEM,
	KEYSTORE_PKCS12,
} KeystoreType;

/* Text is NULL until it is set. */
typedef struct RegistryOptions
{
	const char *urls;
	const char *user;
	const char *password_file;
	const char *token_file;
	const char *logical_cluster;
	const char *identity_pool;
	const char *ca_file;
	const char *keystore;
	int keystore_type;
	const char *keystore_password_file;
	bool auto_register;
	int subject_strategy;
	int key_subject_strategy; /* SUBJECT_AUTO follows the other */
} RegistryOptions;

/* What options/given_topics.h goes by. No table's options can change it. */
typedef struct GivenTopics
{
	bool are_enforced;	/* the pipeline has an owner */
	const char *others; /* beside those with its prefix; or NULL */
	const char *events; /* its outbox.allowed.topics, or NULL */
	const char *route;	/* its last replacement for the topics of events */
} GivenTopics;

typedef enum Delivery
{
	DELIVERY_AT_LEAST_ONCE,
	DELIVERY_EXACTLY_ONCE,
} Delivery;

/* The checked options of a pipeline, or of one table on top of its pipeline's. */
typedef struct Options
{
	bool before_fillers;
	bool cloudevents_extensions;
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
	bool fetch_toast;
	bool tombstones_on_delete;
	bool tombstones_on_partition_drop;
	bool transaction_metadata;
	bool value_schemas;

	int cloudevents_mode;
	const char *debezium_version; /* NULL unless set */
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
	int key_format;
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
	int drift_action;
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
	GivenTopics given;
	FilterOptions filters;
	FlattenOptions flatten;
	bool plain_keys;
	const char *column_renames; /* these five are NULL unless set */
	const char *key_from_columns;
	const char *key_only_columns;
	const char *inserted_headers;
	const char *dropped_headers;
	FieldOptions key_fields;
	FieldOptions value_fields;
	ValueOptions values;
	WalLimits wal;
	RegistryOptions registry;
	OutboxOptions outbox;

	/*
	 * The properties for librdkafka come from these three, each of which overrides the one before.
	 * The lists are of Setting, with names that lack the prefix "kafka.".
	 */
	List *kafka_defaults;
	const char *kafka_file; /* NULL unless set */
	List *kafka;
} Options;

/* Ends with an entry whose name is NULL. */
extern const OptionDefinition option_definitions[];

/* NULL if the option is unset by default. */
extern const char *option_default(const OptionDefinition *option, DefaultSet defaults);

/* NULL if there is none of exactly this name. */
extern const OptionDefinition *option_find(const char *name);

/* The snapshot.mode that an older name of Debezium's stands for; NULL for any other value. */
extern const char *renamed_snapshot_mode(const char *value);

/* Never DRIFT_AUTO. A table whose existing rows are not wanted is not repaired unasked. */
static inline DriftAction
options_drift_action(const Options *options)
{
	if (options->drift_action != DRIFT_AUTO)
		return options->drift_action;
	return options->snapshot_mode == SNAPSHOT_MODE_NO_DATA ? DRIFT_REPORT : DRIFT_REPAIR;
}

/* Whether Kafka accepts the name for a topic. */
extern bool topic_name_is_legal(const char *name);

#endif

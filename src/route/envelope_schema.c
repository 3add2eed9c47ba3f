/*
 * envelope_schema.c
 *		The schemas of what surrounds a row or a logical message, under Debezium's names.
 */
#include "postgres.h"

#include "route/envelope_schema.h"

#define CONNECTOR_PACKAGE "io.debezium.connector.postgresql."

static LogicalSchema *
marker_schema(void)
{
	LogicalSchema *marker =
		schema_create_named(SCHEMA_STRING, SCHEMA_OPTIONAL, "io.debezium.data.Enum", 1);

	schema_add_parameter(
		marker, "allowed",
		"true,first,first_in_data_collection,last_in_data_collection,last,false,incremental");
	marker->default_value = "\"false\"";
	return marker;
}

static LogicalSchema *
source_schema(void)
{
	LogicalSchema *source =
		schema_create_named(SCHEMA_STRUCT, SCHEMA_REQUIRED, CONNECTOR_PACKAGE "Source", 1);

	schema_add_plain_field(source, "version", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(source, "connector", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(source, "name", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(source, "ts_ms", SCHEMA_INT64, SCHEMA_REQUIRED);
	schema_add_field(source, "snapshot", marker_schema());
	schema_add_plain_field(source, "db", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(source, "sequence", SCHEMA_STRING, SCHEMA_OPTIONAL);
	schema_add_plain_field(source, "ts_us", SCHEMA_INT64, SCHEMA_OPTIONAL);
	schema_add_plain_field(source, "ts_ns", SCHEMA_INT64, SCHEMA_OPTIONAL);
	schema_add_plain_field(source, "schema", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(source, "table", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(source, "txId", SCHEMA_INT64, SCHEMA_OPTIONAL);
	schema_add_plain_field(source, "lsn", SCHEMA_INT64, SCHEMA_OPTIONAL);
	schema_add_plain_field(source, "xmin", SCHEMA_INT64, SCHEMA_OPTIONAL);
	schema_add_plain_field(source, "origin", SCHEMA_STRING, SCHEMA_OPTIONAL);
	schema_add_plain_field(source, "origin_lsn", SCHEMA_INT64, SCHEMA_OPTIONAL);
	return source;
}

void
schema_add_source_and_transaction(LogicalSchema *event)
{
	LogicalSchema *block = schema_create_named(SCHEMA_STRUCT, SCHEMA_OPTIONAL, "event.block", 1);

	schema_add_plain_field(block, "id", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(block, "total_order", SCHEMA_INT64, SCHEMA_REQUIRED);
	schema_add_plain_field(block, "data_collection_order", SCHEMA_INT64, SCHEMA_REQUIRED);
	schema_add_field(event, "source", source_schema());
	schema_add_field(event, "transaction", block);
}

LogicalSchema *
envelope_schema(const RoutedTable *table)
{
	LogicalSchema *row = routed_table_row_schema(table);
	LogicalSchema *envelope = schema_create_named(
		SCHEMA_STRUCT, SCHEMA_REQUIRED,
		adjusted_schema_name(table->schema_prefix, "Envelope", table->options), 2);

	schema_add_field(envelope, "before", row);
	schema_add_field(envelope, "after", row);
	schema_add_source_and_transaction(envelope);
	schema_add_plain_field(envelope, "op", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(envelope, "ts_ms", SCHEMA_INT64, SCHEMA_OPTIONAL);
	schema_add_plain_field(envelope, "ts_us", SCHEMA_INT64, SCHEMA_OPTIONAL);
	schema_add_plain_field(envelope, "ts_ns", SCHEMA_INT64, SCHEMA_OPTIONAL);
	return envelope;
}

LogicalSchema *
message_key_schema(void)
{
	LogicalSchema *key =
		schema_create_named(SCHEMA_STRUCT, SCHEMA_REQUIRED, CONNECTOR_PACKAGE "MessageKey", 1);

	schema_add_plain_field(key, "prefix", SCHEMA_STRING, SCHEMA_OPTIONAL);
	return key;
}

LogicalSchema *
message_value_schema(const Options *options)
{
	LogicalSchema *value =
		schema_create_named(SCHEMA_STRUCT, SCHEMA_REQUIRED, CONNECTOR_PACKAGE "MessageValue", 1);
	LogicalSchema *message =
		schema_create_named(SCHEMA_STRUCT, SCHEMA_REQUIRED, CONNECTOR_PACKAGE "Message", 1);

	schema_add_plain_field(message, "prefix", SCHEMA_STRING, SCHEMA_OPTIONAL);
	schema_add_plain_field(message, "content", binary_schema_type(options->values.binary_mode),
						   SCHEMA_OPTIONAL);
	schema_add_plain_field(value, "op", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(value, "ts_ms", SCHEMA_INT64, SCHEMA_OPTIONAL);
	schema_add_source_and_transaction(value);
	schema_add_field(value, "message", message);
	return value;
}

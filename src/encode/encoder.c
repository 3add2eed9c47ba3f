/*
 * encoder.c
 *		Builds a column's encoder from its type's mapping, and gives its logical schema.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/reason.h"
#include "encode/encoder.h"
#include "encode/json.h"
#include "encode/size_limit.h"

/* Types that each contain the previous one twice have a schema of exponential size. */
#define MOST_SCHEMA_PARTS 10000

/* A NULL mapping stands for the type's own. */
static ValueEncoder *
build_encoder(Oid type, int32 typmod, bool nullable, EncodedColumn *column,
			  const TypeMapping *mapping)
{
	ValueEncoder *encoder = palloc0(sizeof(ValueEncoder));
	bool is_named;

	/* Arrays of domains over arrays nest without limit. */
	check_stack_depth();

	encoder->type = getBaseTypeAndTypmod(type, &typmod);
	encoder->typmod = typmod;
	encoder->is_varlena = get_typlen(encoder->type) == -1;
	encoder->column = column;

	if (mapping == NULL)
		mapping = mapping_choose(encoder->type, typmod, &column->options.values);
	encoder->mapping = mapping;
	is_named = mapping->schema_name != NULL;
	encoder->write_json = mapping->write_json;
	encoder->schema = (LogicalSchema){mapping->schema_type, nullable, mapping->schema_name,
									  .has_version = is_named, .version = is_named ? 1 : 0};
	if (mapping->prepare != NULL)
		mapping->prepare(encoder);

	return encoder;
}

/* Kept for every column, so without the spare room of a StringInfo that can grow. */
static StringInfoData
placeholder_bytes(const char *option)
{
	char *bytes = encode_to_utf8(option);
	size_t prefix = strlen(HEX_PLACEHOLDER_PREFIX);
	size_t length = strlen(bytes);

	if (strncmp(option, HEX_PLACEHOLDER_PREFIX, prefix) == 0)
		length = hex_decode(option + prefix, length - prefix, bytes);
	return (StringInfoData){bytes, (int) length};
}

ValueEncoder *
encoder_create(Oid type, int32 typmod, bool nullable, const EncodeOptions *options)
{
	EncodedColumn *column = palloc0(sizeof(EncodedColumn));

	column->options = *options;
	column->options.column = pstrdup(options->column);
	column->placeholder = placeholder_bytes(options->values.unavailable_placeholder);
	return build_encoder(type, typmod, nullable, column, NULL);
}

/* For an attribute. No constraint reliably keeps nulls out of those. */
ValueEncoder *
encoder_create_nested(const ValueEncoder *parent, Oid type, int32 typmod)
{
	return build_encoder(type, typmod, true, parent->column, NULL);
}

/* An array's type modifier is that of its elements. */
ValueEncoder *
encoder_create_element(const ValueEncoder *array, Oid type)
{
	const ValueOptions *options = &array->column->options.values;

	return build_encoder(type, array->typmod, mapping_allows_null_elements(type, options),
						 array->column,
						 mapping_hides_elements(type, options) ? mapping_of_unknown_type() : NULL);
}

LogicalSchema *
encoder_describe_nested(ValueEncoder *encoder, Description *description)
{
	LogicalSchema *schema = palloc(sizeof(LogicalSchema));

	check_stack_depth();
	if (++description->parts > MOST_SCHEMA_PARTS)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("the schema of %s has over %d fields", encoder->column->options.column,
				   MOST_SCHEMA_PARTS),
			errhint("Use JSON without the wrapper, or set include.unknown.datatypes to false."));

	*schema = encoder->schema;
	schema->parameters = list_copy(schema->parameters);
	schema->source_type = encoder->type;
	schema->source_typmod = encoder->typmod;
	if (encoder->mapping->describe != NULL)
		encoder->mapping->describe(encoder, description, schema);
	return schema;
}

LogicalSchema *
encoder_describe(ValueEncoder *encoder, TypeWatch *watch)
{
	return encoder_describe_nested(encoder, &(Description){watch});
}

void
encoder_write_json(ValueEncoder *encoder, Datum value, StringInfo out)
{
	if (encoder->is_varlena)
		size_limit_check_stored(value);
	encoder->write_json(encoder, value, out);
}

void
encoder_warn_of_loss(ValueEncoder *encoder, const char *problem, const char *hint)
{
	if (encoder->column->warned_of_loss)
		return;
	encoder->column->warned_of_loss = true;
	ereport(WARNING, errcode(ERRCODE_WARNING),
			errmsg("%s %s", encoder->column->options.column, problem), errhint("%s", hint),
			errhidecontext(true));
}

void
encoder_write_unrepresentable(ValueEncoder *encoder, const char *value, const char *hint,
							  StringInfo out)
{
	const EncodeOptions *options = &encoder->column->options;

	if (encoder->column->writing_default)
		return;

	/* Consumers are promised that there is no null here, and any other value would be false. */
	if (!encoder->schema.optional)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errreason(REASON_EVENT_BLOCKED),
				errmsg("%s has %s, which its schema cannot hold", options->column, value),
				errhint("%s", hint), errhidestmt(true));

	if (!encoder->column->warned_of_loss)
		encoder_warn_of_loss(encoder, psprintf("has %s, which is written as null", value), hint);
	json_write_literal(out, "null");
}

/*
 * vector.c
 *		Writers for pgvector's types.
 *
 * They read the text forms, [1,2.5] and {1:2.5,7:3}/9, as Debezium does. So a single-precision
 * 0.1 becomes the double 0.1, and not the double that is equal to it.
 */
#include "postgres.h"

#include "encode/encoder.h"
#include "encode/json.h"

void
vector_prepare_doubles(ValueEncoder *encoder)
{
	encoder->schema.items = schema_create(SCHEMA_FLOAT64, SCHEMA_REQUIRED);
}

void
vector_prepare_floats(ValueEncoder *encoder)
{
	encoder->schema.items = schema_create(SCHEMA_FLOAT32, SCHEMA_REQUIRED);
}

void
vector_prepare_sparse(ValueEncoder *encoder)
{
	LogicalSchema *element = schema_create(SCHEMA_FLOAT64, SCHEMA_REQUIRED);

	encoder->schema.doc = "Sparse double vector";
	schema_add_plain_field(&encoder->schema, "dimensions", SCHEMA_INT16, SCHEMA_REQUIRED);
	schema_add_field(&encoder->schema, "vector",
					 schema_create_map(SCHEMA_INT16, element, SCHEMA_REQUIRED));
}

/* Copies the number after the separator at text, and returns the next separator. */
static char *
copy_number(const ValueEncoder *encoder, char *text, SchemaType type, StringInfo out)
{
	EncodeTarget target = encoder->column->options.target;
	char *end;

	if (type == SCHEMA_FLOAT64)
		json_write_java_double(out, strtod(text + 1, &end), target);
	else if (type == SCHEMA_FLOAT32)
		json_write_java_float(out, strtof(text + 1, &end), target);
	else
		json_write_integer(out, strtol(text + 1, &end, 10));
	if (end == text + 1 || *end == '\0')
		elog(ERROR, "unexpected text form of a vector");
	return end;
}

void
vector_write_dense(ValueEncoder *encoder, Datum value, StringInfo out)
{
	char *text = scalar_text_form(encoder, value);

	while (*text != ']')
	{
		json_write_char(out, *text);
		text = copy_number(encoder, text, encoder->schema.items->type, out);
	}
	json_write_char(out, ']');
}

/* A map whose keys are not strings is an array of pairs, except in a header. */
void
vector_write_sparse(ValueEncoder *encoder, Datum value, StringInfo out)
{
	EncodeTarget target = encoder->column->options.target;
	bool as_pairs = target != TARGET_HEADER;
	char *text = scalar_text_form(encoder, value);
	const char *slash = strchr(text, '/');
	long dimensions;

	if (slash == NULL)
		elog(ERROR, "unexpected text form of a vector");
	dimensions = strtol(slash + 1, NULL, 10);
	if (dimensions > PG_INT16_MAX && target == TARGET_JSON_WITH_SCHEMA)
	{
		encoder_write_unrepresentable(encoder, "a vector of over 32767 dimensions",
									  "Set datatype.handling.mode to lossless.", out);
		return;
	}

	appendStringInfo(out, "{\"dimensions\":%ld,\"vector\":%c", dimensions, as_pairs ? '[' : '{');
	while (text[0] != '}' && text[1] != '}')
	{
		if (*text == ',')
			json_write_char(out, ',');
		if (as_pairs)
			json_write_char(out, '[');
		text = copy_number(encoder, text, SCHEMA_INT16, out);
		json_write_char(out, as_pairs ? ',' : ':');
		text = copy_number(encoder, text, SCHEMA_FLOAT64, out);
		if (as_pairs)
			json_write_char(out, ']');
	}
	appendStringInfoString(out, as_pairs ? "]}" : "}}");
}

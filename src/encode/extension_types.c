/*
 * extension_types.c
 *		Recognises the types of other extensions, and has the writers for hstore and pgvector.
 *
 * The stored form of such a type is its extension's own, so the writers read its text form:
 * "a"=>"1", "b"=>NULL for hstore, [1,2.5] for a vector and {1:2.5,7:3}/9 for a sparse one. Debezium
 * reads a vector's text too, so a single-precision 0.1 becomes the double 0.1, and not the double
 * that is equal to it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "utils/syscache.h"

#include "encode/extension_types.h"
#include "encode/geometry.h"
#include "encode/numbers.h"
#include "encode/scalars.h"

static const struct
{
	const char *extension;
	const char *type;
} extension_types[] = {
	[EXTENSION_CITEXT] = {"citext", "citext"},
	[EXTENSION_GEOGRAPHY] = {"postgis", "geography"},
	[EXTENSION_GEOMETRY] = {"postgis", "geometry"},
	[EXTENSION_HALFVEC] = {"vector", "halfvec"},
	[EXTENSION_HSTORE] = {"hstore", "hstore"},
	[EXTENSION_ISBN] = {"isn", "isbn"},
	[EXTENSION_LTREE] = {"ltree", "ltree"},
	[EXTENSION_SPARSEVEC] = {"vector", "sparsevec"},
	[EXTENSION_VECTOR] = {"vector", "vector"},
};

static bool
belongs_to(Oid type, const char *extension)
{
	const char *owner = get_extension_name(getExtensionOfObject(TypeRelationId, type));

	return owner != NULL && strcmp(owner, extension) == 0;
}

/* Anyone can give a type one of these names, so the extension must match too. */
ExtensionType
extension_type_identify(Oid type)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	ExtensionType found = NO_EXTENSION_TYPE;
	Form_pg_type form;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type);
	form = (Form_pg_type) GETSTRUCT(tuple);
	for (int i = NO_EXTENSION_TYPE + 1; i < lengthof(extension_types); i++)
		if (form->typtype == TYPTYPE_BASE &&
			strcmp(NameStr(form->typname), extension_types[i].type) == 0 &&
			belongs_to(type, extension_types[i].extension))
			found = i;
	ReleaseSysCache(tuple);
	return found;
}

/* Copies an hstore's key or value, and returns its end. It undoes the escapes in place. */
static char *
copy_item(char *text, StringInfo out)
{
	char *start = text;
	char *plain = text;

	if (strncmp(text, "NULL", strlen("NULL")) == 0)
	{
		json_write_literal(out, "null");
		return text + strlen("NULL");
	}
	for (text++; *text != '"'; text++)
	{
		text += *text == '\\';
		if (*text == '\0')
			elog(ERROR, "unexpected text form of hstore");
		*plain++ = *text;
	}
	json_write_text(out, start, plain - start);
	return text + 1;
}

static void
hstore_prepare_map(ValueEncoder *encoder)
{
	encoder->schema.keys = schema_create(SCHEMA_STRING, SCHEMA_REQUIRED);
	encoder->schema.items = schema_create(SCHEMA_STRING, SCHEMA_OPTIONAL);
}

static void
hstore_write_map(ValueEncoder *encoder, Datum value, StringInfo out)
{
	char *text = writer_text_form(encoder, value);

	json_write_char(out, '{');
	for (int items = 0; *text != '\0'; items++)
	{
		if (items > 0)
			json_write_char(out, items % 2 == 1 ? ':' : ',');
		text = copy_item(text, out);
		text += strspn(text, "=>, ");
	}
	json_write_char(out, '}');
}

static void
hstore_write_string(ValueEncoder *encoder, Datum value, StringInfo out)
{
	StringInfoData object;

	initStringInfo(&object);
	hstore_write_map(encoder, value, &object);
	json_write_utf8(out, object.data, object.len);
	pfree(object.data);
}

static void
hstore_write_filler(ValueEncoder *encoder, StringInfo out)
{
	json_write_literal(out, "\"{}\"");
}

static void
vector_prepare_doubles(ValueEncoder *encoder)
{
	encoder->schema.items = schema_create(SCHEMA_FLOAT64, SCHEMA_REQUIRED);
}

static void
vector_prepare_floats(ValueEncoder *encoder)
{
	encoder->schema.items = schema_create(SCHEMA_FLOAT32, SCHEMA_REQUIRED);
}

static void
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
		number_write_java_double(out, strtod(text + 1, &end), target);
	else if (type == SCHEMA_FLOAT32)
		number_write_java_float(out, strtof(text + 1, &end), target);
	else
		json_write_integer(out, strtol(text + 1, &end, 10));
	if (end == text + 1 || *end == '\0')
		elog(ERROR, "unexpected text form of a vector");
	return end;
}

static void
vector_write_dense(ValueEncoder *encoder, Datum value, StringInfo out)
{
	char *text = writer_text_form(encoder, value);

	while (*text != ']')
	{
		json_write_char(out, *text);
		text = copy_number(encoder, text, encoder->schema.items->type, out);
	}
	json_write_char(out, ']');
}

/* A map whose keys are not strings is an array of pairs, except in a header. */
static void
vector_write_sparse(ValueEncoder *encoder, Datum value, StringInfo out)
{
	EncodeTarget target = encoder->column->options.target;
	bool as_pairs = target != TARGET_HEADER;
	char *text = writer_text_form(encoder, value);
	const char *slash = strchr(text, '/');
	long dimensions;

	if (slash == NULL)
		elog(ERROR, "unexpected text form of a vector");
	dimensions = strtol(slash + 1, NULL, 10);
	if (dimensions > PG_INT16_MAX && target == TARGET_JSON_WITH_SCHEMA)
	{
		writer_write_unrepresentable(encoder, "a vector of over 32767 dimensions",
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

const TypeMapping *
extension_type_mapping(ExtensionType type, const ValueOptions *options)
{
	switch (type)
	{
		case EXTENSION_CITEXT:
		case EXTENSION_ISBN:
			return &text_form_mapping;
		case EXTENSION_HSTORE:
			if (options->hstore_mode == HSTORE_JSON)
				RETURN_MAPPING(SCHEMA_STRING, DEBEZIUM_DATA "Json", hstore_write_string, NULL,
							   hstore_write_filler, .is_map_in_string = true);
			if (options->hstore_mode == HSTORE_MAP)
				RETURN_MAPPING(SCHEMA_MAP, NULL, hstore_write_map, hstore_prepare_map);
			return &text_form_mapping;
		case EXTENSION_LTREE:
			RETURN_MAPPING(SCHEMA_STRING, DEBEZIUM_DATA "Ltree", scalar_write_text_form);
		case EXTENSION_GEOMETRY:
		case EXTENSION_GEOGRAPHY:
			return postgis_mapping(type == EXTENSION_GEOGRAPHY);
		case EXTENSION_VECTOR:
			RETURN_MAPPING(SCHEMA_ARRAY, DEBEZIUM_DATA "DoubleVector", vector_write_dense,
						   vector_prepare_doubles);
		case EXTENSION_HALFVEC:
			RETURN_MAPPING(SCHEMA_ARRAY, DEBEZIUM_DATA "FloatVector", vector_write_dense,
						   vector_prepare_floats);
		case EXTENSION_SPARSEVEC:
			RETURN_MAPPING(SCHEMA_STRUCT, DEBEZIUM_DATA "SparseDoubleVector", vector_write_sparse,
						   vector_prepare_sparse);
		case NO_EXTENSION_TYPE:
			break;
	}
	return NULL;
}

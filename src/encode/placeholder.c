/*
 * placeholder.c
 *		What is written for a column where the row has no value: the placeholder for unchanged
 *		TOAST, the filler, or the column's default.
 *
 * Debezium has a placeholder in only some types, and writes null in the others, which tells a
 * consumer to erase the value. Here every type has one.
 *
 * For a default, Debezium evaluates nothing, but reads the expression's SQL text. A function call
 * stands for the type's zero, and anything else for its first quoted literal. That is often not the
 * value that the server would insert. But it is in the schema of a wrapped key, whose bytes choose
 * the partition, so it has to be the same here. An error would stop the table's changes for good,
 * so no text from the expression is given to an input function unchecked.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/md5.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"

#include "encode/placeholder.h"
#include "encode/scalars.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_." DIGITS

/* This many digits are well within what numeric_in() accepts on either side of the point. */
#define LONGEST_NUMBER 1000

typedef void SchemaWriter(const LogicalSchema *schema, Bytes placeholder, StringInfo out);

static bool
is_float(SchemaType type)
{
	return type == SCHEMA_FLOAT32 || type == SCHEMA_FLOAT64;
}

/* Writes an object with a member for each field of a struct. */
static void
write_fields(const LogicalSchema *schema, SchemaWriter *write_field, Bytes placeholder,
			 StringInfo out)
{
	ListCell *cell;

	check_stack_depth();
	json_write_char(out, '{');
	foreach (cell, schema->fields)
	{
		const SchemaField *field = lfirst(cell);

		if (foreach_current_index(cell) > 0)
			json_write_char(out, ',');
		json_write_utf8(out, field->name, (int) strlen(field->name));
		json_write_char(out, ':');
		write_field(field->schema, placeholder, out);
	}
	json_write_char(out, '}');
}

/* A SchemaWriter that writes the emptiest value that the schema allows. */
static void
write_emptiest(const LogicalSchema *schema, Bytes placeholder, StringInfo out)
{
	if (schema->optional)
		json_write_literal(out, "null");
	else if (schema_type_is_number(schema->type))
		appendStringInfoString(out, is_float(schema->type) ? "0.0" : "0");
	else if (schema->type == SCHEMA_BOOLEAN)
		json_write_literal(out, "false");
	else if (schema->type == SCHEMA_STRUCT)
		write_fields(schema, write_emptiest, placeholder, out);
	else if (schema->type == SCHEMA_MAP && schema->keys->type == SCHEMA_STRING)
		json_write_literal(out, "{}");
	else if (schema->type == SCHEMA_MAP || schema->type == SCHEMA_ARRAY)
		json_write_literal(out, "[]");
	else
		json_write_literal(out, "\"\"");
}

static void
write_placeholder_map(Bytes placeholder, StringInfo out)
{
	json_write_char(out, '{');
	json_write_utf8(out, placeholder.data, placeholder.length);
	json_write_char(out, ':');
	json_write_utf8(out, placeholder.data, placeholder.length);
	json_write_char(out, '}');
}

/* A SchemaWriter that puts the placeholder wherever the schema has room for it. */
static void
write_fitted(const LogicalSchema *schema, Bytes placeholder, StringInfo out)
{
	check_stack_depth();
	if (schema->type == SCHEMA_STRING)
		json_write_utf8(out, placeholder.data, placeholder.length);
	else if (schema->type == SCHEMA_BYTES)
		json_write_base64(out, placeholder.data, placeholder.length);
	else if (is_float(schema->type))
		json_write_literal(out, "\"NaN\"");
	else if (schema->type == SCHEMA_STRUCT)
		write_fields(schema, write_fitted, placeholder, out);
	else if (schema->type == SCHEMA_MAP && schema->keys->type == SCHEMA_STRING)
		write_placeholder_map(placeholder, out);
	else if (schema->type != SCHEMA_ARRAY)
		write_emptiest(schema, placeholder, out);
	else if (schema_type_is_number(schema->items->type))
	{
		/* Write one element for each byte of the placeholder. Java's bytes are signed. */
		for (int i = 0; i < placeholder.length; i++)
			appendStringInfo(out, "%c%d%s", i == 0 ? '[' : ',', (int8) placeholder.data[i],
							 is_float(schema->items->type) ? ".0" : "");
		json_write_char(out, ']');
	}
	else
	{
		json_write_char(out, '[');
		write_fitted(schema->items, placeholder, out);
		json_write_char(out, ']');
	}
}

/*
 * Writes the version 3 UUID of the placeholder. Returns false if MD5 is forbidden, as under FIPS.
 */
static bool
write_placeholder_uuid(ValueEncoder *encoder, Bytes placeholder, StringInfo out)
{
	const char *problem;
	pg_uuid_t uuid;

	if (!pg_md5_binary(placeholder.data, placeholder.length, uuid.data, &problem))
		return false;
	uuid.data[6] = (uuid.data[6] & 0x0F) | 0x30;
	uuid.data[8] = (uuid.data[8] & 0x3F) | 0x80;
	scalar_write_uuid(encoder, UUIDPGetDatum(&uuid), out);
	return true;
}

void
placeholder_write_unavailable(ValueEncoder *encoder, StringInfo out)
{
	const EncodeOptions *options = &encoder->column->options;
	Bytes placeholder = encoder->column->placeholder;
	bool like_debezium = options->values.datatype_mode == DATATYPES_DEBEZIUM;
	bool must_fit = like_debezium || options->target == TARGET_JSON_WITH_SCHEMA;
	SchemaType type = encoder->schema.type;

	check_stack_depth();

	if (encoder->element != NULL &&
		!(must_fit && schema_type_is_number(encoder->element->schema.type)))
	{
		json_write_char(out, '[');
		placeholder_write_unavailable(encoder->element, out);
		json_write_char(out, ']');
	}
	else if (encoder->is_binary && options->values.binary_mode != BINARY_HEX)
		json_write_binary(out, placeholder.data, placeholder.length, options->values.binary_mode);
	else if (encoder->mapping->is_map_in_string)
	{
		StringInfoData object;

		initStringInfo(&object);
		write_placeholder_map(placeholder, &object);
		json_write_utf8(out, object.data, object.len);
	}
	else if (type != SCHEMA_STRING && (must_fit || type == SCHEMA_BYTES || type == SCHEMA_MAP))
		write_fitted(encoder_describe(encoder, NULL), placeholder, out);
	else if (!(like_debezium && encoder->type == UUIDOID &&
			   write_placeholder_uuid(encoder, placeholder, out)))
		json_write_utf8(out, placeholder.data, placeholder.length);
}

/* Makes the zero of a decimal, a date, a time or an interval. Returns false for other types. */
static bool
make_zero(Oid type, int32 typmod, Datum *zero)
{
	const char *text;
	Oid function;
	Oid parameter;

	switch (type)
	{
		case NUMERICOID:
		case MONEYOID:
		case INTERVALOID:
			text = "0";
			break;
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			text = "epoch";
			break;
		case TIMEOID:
		case TIMETZOID:
			text = "00:00:00+00";
			break;
		default:
			return false;
	}
	getTypeInputInfo(type, &function, &parameter);
	*zero = OidInputFunctionCall(function, pstrdup(text), parameter, typmod);
	return true;
}

void
placeholder_write_filler(ValueEncoder *encoder, TypeWatch *watch, StringInfo out)
{
	Datum zero;

	if (encoder->mapping->write_filler != NULL)
		encoder->mapping->write_filler(encoder, out);
	else if (make_zero(encoder->type, encoder->typmod, &zero))
		encoder->write_json(encoder, zero, out);
	else
		write_emptiest(encoder->schema.type == SCHEMA_STRUCT ? encoder_describe(encoder, watch)
															 : &encoder->schema,
					   BYTES_NULL, out);
}

/* Returns the expression's text, spelt the same under any settings. */
static char *
sql_text(Node *expression, List *names)
{
	int nest_level = encode_pin_settings_locally();
	char *text;

	/* Without this setting, the backslashes in literals would be doubled. */
	(void) set_config_option("standard_conforming_strings", "on", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, ERROR, false);
	text = deparse_expression(expression, names, false, false);
	AtEOXact_GUC(false, nest_level);
	return text;
}

/* Whether Debezium takes the text for a function call. */
static bool
looks_like_call(const char *text)
{
	static const char *const clocks[] = {"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP",
										 "LOCALTIME", "LOCALTIMESTAMP"};
	const char *name = text + (text[0] == '(');
	size_t length = strspn(name, NAME_CHARACTERS);

	for (int i = 0; i < lengthof(clocks); i++)
		if (strcmp(text, clocks[i]) == 0)
			return true;
	return length > 0 && name[length] == '(';
}

/*
 * Returns the contents of the first quoted literal, or the whole text if nothing in it is quoted.
 */
static const char *
first_literal(const char *text)
{
	const char *next = strchr(text, '\'');
	StringInfoData literal;

	if (next == NULL)
		return text;
	initStringInfo(&literal);
	for (next++; *next != '\0' && (next[0] != '\'' || next[1] == '\''); next++)
	{
		next += *next == '\'';
		appendStringInfoChar(&literal, *next);
	}
	return literal.data;
}

static bool
parse_integer(const char *text, Oid type, Datum *value)
{
	char *end;
	int64 number;

	errno = 0;
	number = strtoi64(text, &end, 10);
	if (errno != 0 || end == text || *end != '\0')
		return false;
	if (type == INT8OID)
	{
		*value = Int64GetDatum(number);
		return true;
	}
	*value = type == INT2OID ? Int16GetDatum((int16) number) : Int32GetDatum((int32) number);
	return number == (type == INT2OID ? (int16) number : (int32) number);
}

static bool
parse_float(const char *text, Oid type, Datum *value)
{
	char *end;

	*value =
		type == FLOAT4OID ? Float4GetDatum(strtof(text, &end)) : Float8GetDatum(strtod(text, &end));
	return end != text && *end == '\0';
}

/* Debezium gives up on a default that the column's scale would round. */
static bool
parse_numeric(const char *text, int32 typmod, Datum *value)
{
	const char *next = text + (text[0] == '-');
	size_t whole_digits = strspn(next, DIGITS);
	Datum scaled;

	next += whole_digits;
	if (*next == '.')
		next += 1 + strspn(next + 1, DIGITS);
	if (whole_digits == 0 || *next != '\0' || next - text > LONGEST_NUMBER)
		return false;

	*value = DirectFunctionCall3(numeric_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid),
								 Int32GetDatum(-1));
	if (typmod < VARHDRSZ)
		return true;
	scaled = DirectFunctionCall2(numeric_round, *value, Int32GetDatum(NUMERIC_SCALE(typmod)));
	if (!DatumGetBool(DirectFunctionCall2(numeric_eq, *value, scaled)))
		return false;
	*value = scaled;
	return true;
}

/* Returns the constant that an expression is under any casts, or NULL. */
static const Const *
constant_within(Node *expression)
{
	for (;;)
	{
		if (IsA(expression, RelabelType))
			expression = (Node *) ((RelabelType *) expression)->arg;
		else if (IsA(expression, FuncExpr) &&
				 (((FuncExpr *) expression)->funcformat == COERCE_IMPLICIT_CAST ||
				  ((FuncExpr *) expression)->funcformat == COERCE_EXPLICIT_CAST))
			expression = linitial(((FuncExpr *) expression)->args);
		else if (IsA(expression, Const) && !((Const *) expression)->constisnull)
			return (Const *) expression;
		else
			return NULL;
	}
}

/* These pairs are stored alike, and Debezium reads a time without a zone as UTC. */
static Oid
storage_type(Oid type)
{
	return type == TIMESTAMPTZOID ? TIMESTAMPOID : type == VARBITOID ? BITOID : type;
}

/* Takes the value from the expression's constant, if that is of the type or can stand for it. */
static bool
take_constant(Node *expression, Oid type, Datum *value)
{
	const Const *constant = constant_within(expression);
	int overflow = 0;

	if (constant == NULL)
		return false;
	*value = constant->constvalue;
	if (constant->consttype != DATEOID || storage_type(type) != TIMESTAMPOID)
		return storage_type(constant->consttype) == storage_type(type);
	*value = TimestampGetDatum(date2timestamp_opt_overflow(DatumGetDateADT(*value), &overflow));
	return overflow == 0;
}

/* Finds the default of a type other than a string. The literal is NULL for a function call. */
static bool
find_value(const ValueEncoder *encoder, Node *expression, const char *literal, Datum *value)
{
	switch (encoder->type)
	{
		case BOOLOID:
			*value = BoolGetDatum(literal != NULL && pg_strcasecmp(literal, "true") == 0);
			return true;
		case INT2OID:
		case INT4OID:
		case INT8OID:
			return parse_integer(literal ? literal : "0", encoder->type, value);
		case FLOAT4OID:
		case FLOAT8OID:
			return parse_float(literal ? literal : "0", encoder->type, value);
		case NUMERICOID:
			return parse_numeric(literal ? literal : "0.0", encoder->typmod, value);
		case UUIDOID:
			if (literal != NULL)
				return take_constant(expression, encoder->type, value);
			*value = DirectFunctionCall1(uuid_in,
										 CStringGetDatum("00000000-0000-0000-0000-000000000000"));
			return true;
		case BITOID:
		case VARBITOID:
			if (literal != NULL)
				return take_constant(expression, encoder->type, value);
			*value = DirectFunctionCall2(bitfromint4, Int32GetDatum(0), Int32GetDatum(1));
			return true;
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case INTERVALOID:
			return literal != NULL ? take_constant(expression, encoder->type, value)
								   : make_zero(encoder->type, -1, value);
		default:
			return type_is_enum(encoder->type) && take_constant(expression, encoder->type, value);
	}
}

/*
 * A default that has no form under the options counts as no default, and not as a loss to report.
 */
static bool
write_value(ValueEncoder *encoder, Datum value, StringInfo out)
{
	int start = out->len;

	encoder->column->writing_default = true;
	encoder->write_json(encoder, value, out);
	encoder->column->writing_default = false;
	return out->len > start;
}

bool
placeholder_write_default(ValueEncoder *encoder, Node *expression, List *names, TypeWatch *watch,
						  StringInfo out)
{
	Oid type = encoder->type;
	const char *text = sql_text(expression, names);
	const char *literal = looks_like_call(text) ? NULL : first_literal(text);
	Datum value;

	if (strncmp(text, "NULL::", strlen("NULL::")) == 0 || encoder->schema.type == SCHEMA_STRUCT)
		return false;

	if (type == TEXTOID || type == VARCHAROID || type == BPCHAROID || type == XMLOID ||
		type == JSONOID || type == JSONBOID)
	{
		if (literal == NULL)
			literal = type == JSONOID || type == JSONBOID ? "{}" : "";
		json_write_text(out, literal, (int) strlen(literal));
		return true;
	}

	/* The default's label may be renamed, so have the watch follow the enum. */
	if (type_is_enum(type))
		(void) encoder_describe(encoder, watch);
	return find_value(encoder, expression, literal, &value) && write_value(encoder, value, out);
}

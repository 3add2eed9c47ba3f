/*
 * column_default.c
 *		What Debezium takes for a column's default.
 *
 * It evaluates nothing, but reads the expression's SQL text: a function call stands for the type's
 * zero, and anything else for its first quoted literal. That is often not the value that the
 * server would insert. But it is part of a wrapped key, so it has to be the same here.
 *
 * An error would stop the table's changes for good, so no text from the expression is given to an
 * input function unchecked.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/timestamp.h"

#include "encode/decimal.h"
#include "encode/json.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_." DIGITS

/* Well within what numeric takes on either side of the point. */
#define LONGEST_NUMBER 1000

static char *
sql_text(Node *expression, List *names)
{
	int nest_level = encode_pin_settings_locally();
	char *text;

	/* Otherwise backslashes would be doubled. */
	(void) set_config_option("standard_conforming_strings", "on", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, ERROR, false);
	text = deparse_expression(expression, names, false, false);
	AtEOXact_GUC(false, nest_level);
	return text;
}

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

/* The whole text if nothing in it is quoted. */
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

/* The constant that an expression is, under any casts. NULL if there is none. */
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

/* The literal is NULL for a function call. */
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
								   : stand_in_zero(encoder->type, -1, value);
		default:
			return type_is_enum(encoder->type) && take_constant(expression, encoder->type, value);
	}
}

/* A default that the options have no form for is none, rather than a loss to report. */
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
encoder_write_default_json(ValueEncoder *encoder, Node *expression, List *names, TypeWatch *watch,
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

	/* Its label may be renamed. */
	if (type_is_enum(type))
		(void) encoder_describe(encoder, watch);
	return find_value(encoder, expression, literal, &value) && write_value(encoder, value, out);
}

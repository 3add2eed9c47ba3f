/*
 * array.c
 *		The writer for arrays: one level of JSON array per dimension.
 *
 * A JSON array cannot say where its subscripts start, yet that is part of the value. So the rare
 * array with a lower bound other than 1 is wrapped: {"lower_bounds":[0],"elements":[7,8]}.
 *
 * A schema can say neither that nor how many dimensions a value will have. Where values must fit
 * one, the elements are written in one row.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/arrayaccess.h"
#include "utils/lsyscache.h"

#include "encode/encoder.h"
#include "encode/json.h"
#include "encode/size_limit.h"

/* A position among an array's elements, which are stored in the order that they are written. */
typedef struct ElementCursor
{
	ValueEncoder *array_encoder;
	array_iter iterator;
	int index;
	ArrayType *unmeasured; /* until its size has been checked */
} ElementCursor;

void
array_prepare(ValueEncoder *encoder)
{
	ArrayMetaState *storage = palloc0(sizeof(ArrayMetaState));

	storage->element_type = get_element_type(encoder->type);
	get_typlenbyvalalign(storage->element_type, &storage->typlen, &storage->typbyval,
						 &storage->typalign);
	encoder->state.element_storage = storage;
	encoder->element = encoder_create_element(encoder, storage->element_type);
}

void
array_describe(ValueEncoder *encoder, Description *description, LogicalSchema *schema)
{
	schema->items = encoder_describe_nested(encoder->element, description);
}

static void
write_next_element(ElementCursor *cursor, StringInfo out)
{
	const ArrayMetaState *storage = cursor->array_encoder->state.element_storage;
	ValueEncoder *element = cursor->array_encoder->element;
	int start = out->len;
	bool is_null;
	Datum value = array_iter_next(&cursor->iterator, &is_null, cursor->index++, storage->typlen,
								  storage->typbyval, storage->typalign);

	if (is_null)
		json_write_literal(out, "null");
	else
		element->write_json(element, value, out);

	/* A decimal in base64 takes little more than half as much as its text. */
	if (unlikely(out->len - start > SWOLLEN_SIZE) && cursor->unmeasured != NULL)
	{
		size_limit_check(least_text_size(cursor->array_encoder->type,
										 PointerGetDatum(cursor->unmeasured),
										 2 * encode_size_limit) /
						 2);
		cursor->unmeasured = NULL;
	}
	CHECK_FOR_INTERRUPTS();
}

static void
write_dimensions(ElementCursor *cursor, const int *lengths, int count, StringInfo out)
{
	json_write_char(out, '[');
	for (int i = 0; i < lengths[0]; i++)
	{
		if (i > 0)
			json_write_char(out, ',');
		if (count > 1)
			write_dimensions(cursor, lengths + 1, count - 1, out);
		else
			write_next_element(cursor, out);
	}
	json_write_char(out, ']');
}

/* Debezium drops bounds, and those that are 1 go without saying. */
static bool
has_bounds_to_keep(const ValueEncoder *encoder, ArrayType *array)
{
	for (int i = 0; i < ARR_NDIM(array); i++)
	{
		if (ARR_LBOUND(array)[i] != 1)
			return encoder->column->options.values.datatype_mode == DATATYPES_LOSSLESS;
	}
	return false;
}

/* Returns false, having written nothing, if the array has no form that fits its schema. */
static bool
write_flat(ElementCursor *cursor, ArrayType *array, StringInfo out)
{
	ValueEncoder *encoder = cursor->array_encoder;
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

	if (!encoder->element->schema.optional && array_contains_nulls(array))
		return false;
	if (ARR_NDIM(array) > 1 || has_bounds_to_keep(encoder, array))
		encoder_warn_of_loss(
			encoder, "has an array whose dimensions or bounds are left out",
			"A Connect schema cannot describe them. Use JSON without the wrapper.");
	write_dimensions(cursor, &count, 1, out);
	return true;
}

void
array_write_json(ValueEncoder *encoder, Datum value, StringInfo out)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	bool wrapped = has_bounds_to_keep(encoder, array);
	ElementCursor cursor = {.array_encoder = encoder, .unmeasured = array};

	check_stack_depth();

	if (ARR_NDIM(array) == 0)
	{
		json_write_literal(out, "[]");
		return;
	}

	array_iter_setup(&cursor.iterator, (AnyArrayType *) array);
	if (encoder->column->options.target == TARGET_JSON_WITH_SCHEMA)
	{
		if (!write_flat(&cursor, array, out))
			encoder_write_unrepresentable(encoder, "an array with a null element",
										  "Set datatype.handling.mode to lossless.", out);
		return;
	}

	if (wrapped)
	{
		json_write_literal(out, "{\"lower_bounds\":[");
		for (int i = 0; i < ARR_NDIM(array); i++)
			appendStringInfo(out, "%s%d", i > 0 ? "," : "", ARR_LBOUND(array)[i]);
		json_write_literal(out, "],\"elements\":");
	}

	write_dimensions(&cursor, ARR_DIMS(array), ARR_NDIM(array), out);

	if (wrapped)
		json_write_char(out, '}');
}

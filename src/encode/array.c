/*
 * array.c
 *		The writer for arrays: one level of JSON array per dimension.
 *
 * A JSON array cannot say where its subscripts start, yet that is part of the value. So the rare
 * array with a lower bound other than 1 is wrapped: {"lower_bounds":[0],"elements":[7,8]}.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/arrayaccess.h"
#include "utils/lsyscache.h"

#include "encode/encoder.h"
#include "encode/json.h"

/* A position among an array's elements, which are stored in the order that they are written. */
typedef struct ElementCursor
{
	const ValueEncoder *array_encoder;
	array_iter iterator;
	int index;
} ElementCursor;

void
array_prepare(ValueEncoder *encoder)
{
	ArrayMetaState *storage = palloc0(sizeof(ArrayMetaState));

	storage->element_type = get_element_type(encoder->type);
	get_typlenbyvalalign(storage->element_type, &storage->typlen, &storage->typbyval,
						 &storage->typalign);
	encoder->state.element_storage = storage;

	/* An array's type modifier is that of its elements. */
	encoder->schema.element =
		encoder_create_nested(encoder, storage->element_type, encoder->schema.typmod);
}

static void
write_next_element(ElementCursor *cursor, StringInfo out)
{
	const ArrayMetaState *storage = cursor->array_encoder->state.element_storage;
	ValueEncoder *element = cursor->array_encoder->schema.element;
	bool is_null;
	Datum value = array_iter_next(&cursor->iterator, &is_null, cursor->index++, storage->typlen,
								  storage->typbyval, storage->typalign);

	if (is_null)
		json_write_literal(out, "null");
	else
		element->write_json(element, value, out);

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

static bool
has_default_bounds(ArrayType *array)
{
	for (int i = 0; i < ARR_NDIM(array); i++)
	{
		if (ARR_LBOUND(array)[i] != 1)
			return false;
	}
	return true;
}

void
array_write_json(ValueEncoder *encoder, Datum value, StringInfo out)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	bool wrapped = !has_default_bounds(array);
	ElementCursor cursor = {.array_encoder = encoder};

	check_stack_depth();

	if (ARR_NDIM(array) == 0)
	{
		json_write_literal(out, "[]");
		return;
	}

	if (wrapped)
	{
		json_write_literal(out, "{\"lower_bounds\":[");
		for (int i = 0; i < ARR_NDIM(array); i++)
			appendStringInfo(out, "%s%d", i > 0 ? "," : "", ARR_LBOUND(array)[i]);
		json_write_literal(out, "],\"elements\":");
	}

	array_iter_setup(&cursor.iterator, (AnyArrayType *) array);
	write_dimensions(&cursor, ARR_DIMS(array), ARR_NDIM(array), out);

	if (wrapped)
		json_write_char(out, '}');
}

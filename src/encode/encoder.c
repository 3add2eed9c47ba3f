/*
 * encoder.c
 *		Builds a column's encoder, and has the writers for arrays and composite types, whose
 *		encoders are made of others.
 *
 * An array becomes one level of JSON array for each dimension. A JSON array cannot say where its
 * subscripts start, yet that is part of the value. So the rare array with a lower bound other than
 * 1 is wrapped: {"lower_bounds":[0],"elements":[7,8]}. A schema can say neither that nor how many
 * dimensions a value will have, so where values must fit one, the elements are written in one row.
 *
 * A composite value becomes a JSON object. ALTER TYPE adds, drops and renames attributes without
 * touching the tables that use the type, so nobody rebuilds our encoder. Before each value we
 * therefore compare the type cache's identifier for the descriptor, which is reset by the same
 * invalidations that decoding replays.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/arrayaccess.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "encode/encoder.h"
#include "encode/names.h"
#include "encode/scalars.h"
#include "encode/type_mapping.h"

/* Types that each contain the previous one twice have a schema of exponential size. */
#define MOST_NESTED_SCHEMAS 10000

/* A position among an array's elements, which are stored in the order that they are written. */
typedef struct ElementCursor
{
	ValueEncoder *array_encoder;
	array_iter iterator;
	int index;
	ArrayType *unmeasured; /* until its size has been checked */
} ElementCursor;

typedef struct CompositeField
{
	int attribute_index; /* in the type's descriptor, which has dropped ones too */
	char *name;
	Bytes label; /* ,"name": */
	ValueEncoder *encoder;
} CompositeField;

/*
 * The fields are not built until a value or a schema needs them. Types that each contain the
 * previous one twice would otherwise need exponentially many encoders, even for a column that is
 * always null.
 */
typedef struct CompositeState
{
	TypeCacheEntry *type_entry; /* these are never freed */
	uint64 descriptor_id;		/* of the descriptor that the rest was built from */

	MemoryContext context; /* holds what follows */
	CompositeField *fields;
	int field_count;
	TupleDesc descriptor;
	Datum *values;
	bool *nulls;
} CompositeState;

static ValueEncoder *build_encoder(Oid type, int32 typmod, bool nullable, EncodedColumn *column,
								   const TypeMapping *mapping);
static LogicalSchema *describe(ValueEncoder *encoder, Description *description);

static void
array_prepare(ValueEncoder *encoder)
{
	const ValueOptions *options = &encoder->column->options.values;
	ArrayMetaState *storage = palloc0(sizeof(ArrayMetaState));
	Oid type = get_element_type(encoder->type);

	get_typlenbyvalalign(type, &storage->typlen, &storage->typbyval, &storage->typalign);
	encoder->state.element_storage = storage;

	/* An array's type modifier is that of its elements. */
	encoder->element = build_encoder(
		type, encoder->typmod, mapping_allows_null_elements(type, options), encoder->column,
		mapping_hides_elements(type, options) ? &unknown_type_mapping : NULL);
}

static void
array_describe(ValueEncoder *encoder, Description *description, LogicalSchema *schema)
{
	schema->items = describe(encoder->element, description);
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

	/*
	 * After one huge element, estimate the whole array before writing more. The estimate is of the
	 * text, and is halved because a decimal in base64 takes little more than half of its text.
	 */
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

/*
 * Whether the array has a lower bound other than 1, and the mode keeps those. Debezium's does not.
 */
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
		writer_warn_of_loss(encoder, "has an array whose dimensions or bounds are left out",
							"A Connect schema cannot describe them. Use JSON without the wrapper.");
	write_dimensions(cursor, &count, 1, out);
	return true;
}

static void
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
			writer_write_unrepresentable(encoder, "an array with a null element",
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

static void
composite_prepare(ValueEncoder *encoder)
{
	CompositeState *state = palloc0(sizeof(CompositeState));

	state->type_entry = lookup_type_cache(encoder->type, 0);
	state->descriptor_id = INVALID_TUPLEDESC_IDENTIFIER;
	state->context =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc composite", ALLOCSET_SMALL_SIZES);
	encoder->state.composite = state;
}

static void
build_fields(ValueEncoder *encoder, TupleDesc descriptor)
{
	CompositeState *state = encoder->state.composite;
	NameAdjustment adjustment = encoder->column->options.field_name_adjustment;
	List *names = NIL;

	state->fields = palloc(descriptor->natts * sizeof(CompositeField));
	state->field_count = 0;

	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
		CompositeField *field;

		if (attribute->attisdropped)
			continue;

		field = &state->fields[state->field_count++];
		field->attribute_index = i;
		field->name = name_for_field(encode_to_utf8(NameStr(attribute->attname)), adjustment);
		names = lappend(names, field->name);
		field->label = json_member_label(field->name);

		/* No constraint reliably keeps nulls out of an attribute. */
		field->encoder =
			build_encoder(attribute->atttypid, attribute->atttypmod, true, encoder->column, NULL);
	}
	if (adjustment != ADJUST_NONE)
		names_require_distinct(names, psprintf("type %s", format_type_be(encoder->type)));
}

/* Builds the fields again, from the type's current descriptor. */
static void
rebuild(ValueEncoder *encoder)
{
	CompositeState *state = encoder->state.composite;
	TupleDesc current = lookup_rowtype_tupdesc(encoder->type, -1);

	/* Read this first, so that an invalidation during the look-ups causes another rebuild. */
	uint64 descriptor_id = state->type_entry->tupDesc_identifier;
	MemoryContext caller_context;

	state->descriptor_id = INVALID_TUPLEDESC_IDENTIFIER;
	MemoryContextReset(state->context);
	caller_context = MemoryContextSwitchTo(state->context);

	/* The constraints include the values of attributes that older tuples lack. */
	state->descriptor = CreateTupleDescCopyConstr(current);
	ReleaseTupleDesc(current);

	state->values = palloc(state->descriptor->natts * sizeof(Datum));
	state->nulls = palloc(state->descriptor->natts * sizeof(bool));
	build_fields(encoder, state->descriptor);

	MemoryContextSwitchTo(caller_context);
	state->descriptor_id = descriptor_id;
}

static void
composite_write_json(ValueEncoder *encoder, Datum value, StringInfo out)
{
	CompositeState *state = encoder->state.composite;
	HeapTupleData tuple = {.t_data = DatumGetHeapTupleHeader(value)};

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();

	if (state->descriptor_id != state->type_entry->tupDesc_identifier)
		rebuild(encoder);

	/* No type contains itself, so nothing below reuses these arrays. */
	tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
	heap_deform_tuple(&tuple, state->descriptor, state->values, state->nulls);

	json_write_char(out, '{');
	for (int i = 0; i < state->field_count; i++)
	{
		const CompositeField *field = &state->fields[i];
		int comma = i == 0; /* the first label's is left out */

		json_write_raw(out, field->label.data + comma, field->label.length - comma);
		if (state->nulls[field->attribute_index])
			json_write_literal(out, "null");
		else
			field->encoder->write_json(field->encoder, state->values[field->attribute_index], out);
	}
	json_write_char(out, '}');
}

static void
composite_describe(ValueEncoder *encoder, Description *description, LogicalSchema *schema)
{
	CompositeState *state = encoder->state.composite;

	/* The identifier is zero while the type cache has no descriptor, so have it load one. */
	(void) lookup_type_cache(encoder->type, TYPECACHE_TUPDESC);
	type_watch_add(description->watch, &state->type_entry->tupDesc_identifier);
	if (state->descriptor_id != state->type_entry->tupDesc_identifier)
		rebuild(encoder);

	for (int i = 0; i < state->field_count; i++)
		schema_add_field(schema, pstrdup(state->fields[i].name),
						 describe(state->fields[i].encoder, description));
}

static const TypeMapping *
container_mapping(Oid type)
{
	if (get_typtype(type) == TYPTYPE_COMPOSITE)
		RETURN_MAPPING(SCHEMA_STRUCT, NULL, composite_write_json, composite_prepare,
					   .describe = composite_describe);
	RETURN_MAPPING(SCHEMA_ARRAY, NULL, array_write_json, array_prepare, .describe = array_describe);
}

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
	if (mapping == NULL)
		mapping = container_mapping(encoder->type);
	encoder->mapping = mapping;
	is_named = mapping->schema_name != NULL;
	encoder->write_json = mapping->write_json;
	encoder->schema = (LogicalSchema){mapping->schema_type, nullable, mapping->schema_name,
									  .has_version = is_named, .version = is_named ? 1 : 0};
	if (mapping->prepare != NULL)
		mapping->prepare(encoder);

	return encoder;
}

/* Returns the bytes that unavailable.value.placeholder stands for. */
static Bytes
placeholder_bytes(const char *option)
{
	char *bytes = encode_to_utf8(option);
	size_t prefix = strlen(HEX_PLACEHOLDER_PREFIX);
	size_t length = strlen(bytes);

	if (strncmp(option, HEX_PLACEHOLDER_PREFIX, prefix) == 0)
		length = hex_decode(option + prefix, length - prefix, bytes);
	return (Bytes){bytes, (int) length};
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

static LogicalSchema *
describe(ValueEncoder *encoder, Description *description)
{
	LogicalSchema *schema = palloc(sizeof(LogicalSchema));

	check_stack_depth();
	if (++description->schemas > MOST_NESTED_SCHEMAS)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("the schema of %s has over %d fields", encoder->column->options.column,
				   MOST_NESTED_SCHEMAS),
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
	return describe(encoder, &(Description){watch});
}

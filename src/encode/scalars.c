/*
 * scalars.c
 *		Writers for booleans, integers, strings, UUIDs, bytes, bits, enums and any type's text form.
 *
 * An enum's value gets the label that it had when it was written. Labels are kept as finished JSON
 * strings. ALTER TYPE adds and renames them without touching the tables that use the type, so they
 * are read again after any change to pg_enum.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/uuid.h"
#include "utils/varbit.h"

#include "compat.h"
#include "encode/scalars.h"

#define NEVER_LOADED 0

typedef struct EnumLabel
{
	Oid value;
	float4 sort_order;
	char *text; /* in UTF-8 */
	int json_length;
	char *json;
} EnumLabel;

typedef struct EnumState
{
	uint64 generation;	   /* of pg_enum, when the labels were read */
	MemoryContext context; /* holds the labels */
	EnumLabel *labels;	   /* sorted by value */
	int label_count;
} EnumState;

/* Counts the changes to pg_enum. */
static uint64 catalog_generation = NEVER_LOADED + 1;

static void
scalar_write_bool(ValueEncoder *encoder, Datum value, StringInfo out)
{
	if (DatumGetBool(value))
		json_write_literal(out, "true");
	else
		json_write_literal(out, "false");
}

static void
scalar_write_int2(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, DatumGetInt16(value));
}

static void
scalar_write_int4(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, DatumGetInt32(value));
}

static void
scalar_write_int8(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, DatumGetInt64(value));
}

static void
scalar_write_oid(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, DatumGetObjectId(value));
}

/* For every type that is stored as text is. */
static void
scalar_write_text(ValueEncoder *encoder, Datum value, StringInfo out)
{
	text *string = DatumGetTextPP(value);

	json_write_text(out, VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
}

static void
scalar_write_name(ValueEncoder *encoder, Datum value, StringInfo out)
{
	const char *name = NameStr(*DatumGetName(value));

	json_write_text(out, name, strlen(name));
}

void
scalar_write_uuid(ValueEncoder *encoder, Datum value, StringInfo out)
{
	static const char hex_digits[] = "0123456789abcdef";
	const pg_uuid_t *uuid = DatumGetUUIDP(value);
	char *dest = json_reserve(out, sizeof("\"00000000-0000-0000-0000-000000000000\""));

	*dest++ = '"';
	for (int i = 0; i < UUID_LEN; i++)
	{
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*dest++ = '-';
		*dest++ = hex_digits[uuid->data[i] >> 4];
		*dest++ = hex_digits[uuid->data[i] & 0x0F];
	}
	*dest++ = '"';
	json_advance(out, dest);
}

void
scalar_write_text_form(ValueEncoder *encoder, Datum value, StringInfo out)
{
	char *string = writer_text_form(encoder, value);

	json_write_text(out, string, strlen(string));
}

static void
binary_prepare(ValueEncoder *encoder)
{
	encoder->schema.type = binary_schema_type(encoder->column->options.values.binary_mode);
	encoder->is_binary = true;
}

static void
binary_write_bytea(ValueEncoder *encoder, Datum value, StringInfo out)
{
	bytea *bytes = DatumGetByteaPP(value);

	json_write_binary(out, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes),
					  encoder->column->options.values.binary_mode);
}

static void
binary_write_text_form(ValueEncoder *encoder, Datum value, StringInfo out)
{
	const char *text = encode_to_utf8(writer_text_form(encoder, value));

	json_write_binary(out, text, strlen(text), encoder->column->options.values.binary_mode);
}

static void
binary_prepare_bits(ValueEncoder *encoder)
{
	schema_add_parameter(&encoder->schema, "length",
						 psprintf("%d", encoder->typmod >= 0 ? encoder->typmod : PG_INT32_MAX));
}

/* Writes the bit string read as a number, in the fewest little-endian bytes. */
static void
binary_write_bits(ValueEncoder *encoder, Datum value, StringInfo out)
{
	VarBit *bits = DatumGetVarBitP(value);
	const uint8 *stored = VARBITS(bits);
	int length = VARBITBYTES(bits);
	int padding = VARBITPAD(bits);
	uint8 *bytes = palloc(length);

	for (int i = 0; i < length; i++)
	{
		uint32 pair = (i > 0 ? stored[i - 1] << BITS_PER_BYTE : 0) | stored[i];

		bytes[length - 1 - i] = (uint8) (pair >> padding);
	}
	while (length > 0 && bytes[length - 1] == 0)
		length--;
	json_write_base64(out, bytes, length);
}

static void
binary_write_single_bit(ValueEncoder *encoder, Datum value, StringInfo out)
{
	VarBit *bits = DatumGetVarBitP(value);

	if (VARBITLEN(bits) > 0)
		scalar_write_bool(encoder, BoolGetDatum(IS_HIGHBIT_SET(VARBITS(bits)[0]) != 0), out);
	else
		writer_write_unrepresentable(encoder, "an empty bit string",
									 "Set datatype.handling.mode to lossless.", out);
}

static void
note_catalog_change(Datum argument, int cache_id, uint32 hash_value)
{
	catalog_generation++;
}

static void
enum_prepare(ValueEncoder *encoder)
{
	/* Callbacks cannot be removed, and there is room for only a few. */
	static bool callback_registered = false;
	EnumState *state = palloc0(sizeof(EnumState));

	if (!callback_registered)
	{
		CacheRegisterSyscacheCallback(ENUMOID, note_catalog_change, (Datum) 0);
		callback_registered = true;
	}

	state->generation = NEVER_LOADED;
	state->context =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc enum", ALLOCSET_SMALL_SIZES);
	encoder->state.enumeration = state;
}

static int
compare_labels(const void *a, const void *b)
{
	return oid_cmp(&((const EnumLabel *) a)->value, &((const EnumLabel *) b)->value);
}

static void
load_labels(Oid type, EnumState *state)
{
	/* Read this first, so that an invalidation during the scan causes another scan. */
	uint64 generation = catalog_generation;
	int capacity = 8;
	StringInfoData json;
	ScanKeyData key;
	Relation catalog;
	SysScanDesc scan;
	HeapTuple tuple;

	state->generation = NEVER_LOADED;
	MemoryContextReset(state->context);
	state->labels = MemoryContextAlloc(state->context, capacity * sizeof(EnumLabel));
	state->label_count = 0;
	initStringInfo(&json);

	ScanKeyInit(&key, Anum_pg_enum_enumtypid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(type));
	catalog = table_open(EnumRelationId, AccessShareLock);
	scan = systable_beginscan(catalog, EnumTypIdLabelIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_enum row = (Form_pg_enum) GETSTRUCT(tuple);

		if (state->label_count == capacity)
		{
			capacity *= 2;
			state->labels = repalloc(state->labels, capacity * sizeof(EnumLabel));
		}

		resetStringInfo(&json);
		json_write_text(&json, NameStr(row->enumlabel), strlen(NameStr(row->enumlabel)));
		state->labels[state->label_count++] = (EnumLabel){
			.value = row->oid,
			.sort_order = row->enumsortorder,
			.text = MemoryContextStrdup(state->context, encode_to_utf8(NameStr(row->enumlabel))),
			.json_length = json.len,
			.json = MemoryContextStrdup(state->context, json.data),
		};
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	qsort(state->labels, state->label_count, sizeof(EnumLabel), compare_labels);
	state->generation = generation;
}

static const EnumLabel *
find_label(const EnumState *state, Oid value)
{
	EnumLabel wanted = {.value = value};

	return bsearch(&wanted, state->labels, state->label_count, sizeof(EnumLabel), compare_labels);
}

static void
enum_write_json(ValueEncoder *encoder, Datum value, StringInfo out)
{
	EnumState *state = encoder->state.enumeration;
	const EnumLabel *label = NULL;

	if (state->generation == catalog_generation)
		label = find_label(state, DatumGetObjectId(value));

	/*
	 * Read the labels again for an unknown value too. ADD VALUE does not wait for transactions that
	 * use the type, and older minor releases do not replay its invalidation within those.
	 */
	if (label == NULL)
	{
		/* Schemas that list the labels have missed the invalidation too, so outdate them. */
		if (state->generation == catalog_generation)
			catalog_generation++;
		load_labels(encoder->type, state);
		label = find_label(state, DatumGetObjectId(value));
		if (label == NULL)
			ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("value of enum type %s has no label", format_type_be(encoder->type)));
	}

	json_write_raw(out, label->json, label->json_length);
}

static int
compare_sort_orders(const ListCell *a, const ListCell *b)
{
	float4 first = ((const EnumLabel *) lfirst(a))->sort_order;
	float4 second = ((const EnumLabel *) lfirst(b))->sort_order;

	return (first > second) - (first < second);
}

/* Adds the parameter that lists the labels, in the type's order. */
static void
enum_describe(ValueEncoder *encoder, Description *description, LogicalSchema *schema)
{
	EnumState *state = encoder->state.enumeration;
	List *labels = NIL;
	StringInfoData allowed;
	ListCell *cell;

	type_watch_add(description->watch, &catalog_generation);
	if (state->generation != catalog_generation)
		load_labels(encoder->type, state);

	for (int i = 0; i < state->label_count; i++)
		labels = lappend(labels, &state->labels[i]);
	list_sort(labels, compare_sort_orders);

	initStringInfo(&allowed);
	foreach (cell, labels)
		appendStringInfo(&allowed, "%s%s", foreach_current_index(cell) > 0 ? "," : "",
						 ((const EnumLabel *) lfirst(cell))->text);
	schema_add_parameter(schema, "allowed", allowed.data);
}

const TypeMapping text_form_mapping = {SCHEMA_STRING, NULL, scalar_write_text_form};
const TypeMapping unknown_type_mapping = {SCHEMA_BYTES, NULL, binary_write_text_form,
										  binary_prepare};

const TypeMapping *
scalar_bits_mapping(int32 typmod)
{
	if (typmod == 1)
		RETURN_MAPPING(SCHEMA_BOOLEAN, NULL, binary_write_single_bit);
	RETURN_MAPPING(SCHEMA_BYTES, DEBEZIUM_DATA "Bits", binary_write_bits, binary_prepare_bits);
}

const TypeMapping *
scalar_mapping(Oid type)
{
	switch (type)
	{
		case BOOLOID:
			RETURN_MAPPING(SCHEMA_BOOLEAN, NULL, scalar_write_bool);
		case INT2OID:
			RETURN_MAPPING(SCHEMA_INT16, NULL, scalar_write_int2);
		case INT4OID:
			RETURN_MAPPING(SCHEMA_INT32, NULL, scalar_write_int4);
		case INT8OID:
			RETURN_MAPPING(SCHEMA_INT64, NULL, scalar_write_int8);
		case OIDOID:
			RETURN_MAPPING(SCHEMA_INT64, NULL, scalar_write_oid);
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			RETURN_MAPPING(SCHEMA_STRING, NULL, scalar_write_text);
		case NAMEOID:
			RETURN_MAPPING(SCHEMA_STRING, NULL, scalar_write_name);
		case BYTEAOID:
			RETURN_MAPPING(SCHEMA_BYTES, NULL, binary_write_bytea, binary_prepare);
		case UUIDOID:
			RETURN_MAPPING(SCHEMA_STRING, DEBEZIUM_DATA "Uuid", scalar_write_uuid);
		case JSONOID:
			RETURN_MAPPING(SCHEMA_STRING, DEBEZIUM_DATA "Json", scalar_write_text);
		case XMLOID:
			/* Stored XML may declare an encoding that it no longer has; its text omits that. */
			RETURN_MAPPING(SCHEMA_STRING, DEBEZIUM_DATA "Xml", scalar_write_text_form);
	}
	if (type_is_enum(type))
		RETURN_MAPPING(SCHEMA_STRING, DEBEZIUM_DATA "Enum", enum_write_json, enum_prepare,
					   .describe = enum_describe);
	return NULL;
}

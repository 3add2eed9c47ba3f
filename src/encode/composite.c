/*
 * composite.c
 *		The writer for composite types: a JSON object with a member per attribute.
 *
 * ALTER TYPE adds, drops and renames attributes without touching the tables that use the type,
 * so nobody rebuilds our encoder. Each value is therefore preceded by a look at the type cache's
 * identifier for the descriptor, which the same invalidations that decoding replays will reset.
 *
 * The fields are first built when a value needs them, too. Types that each contain the previous
 * one twice would otherwise need exponentially many encoders for a column that is always null.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "encode/encoder.h"
#include "encode/json.h"
#include "encode/names.h"

typedef struct CompositeField
{
	int attribute_index; /* in the type's descriptor, which has dropped ones too */
	char *name;
	char *json_key; /* the quoted name and a colon */
	int json_key_length;
	ValueEncoder *encoder;
} CompositeField;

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

void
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
	StringInfoData key;

	initStringInfo(&key);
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

		resetStringInfo(&key);
		json_write_utf8(&key, field->name, strlen(field->name));
		json_write_char(&key, ':');
		field->json_key = pstrdup(key.data);
		field->json_key_length = key.len;
		field->encoder = encoder_create_nested(encoder, attribute->atttypid, attribute->atttypmod);
	}
	pfree(key.data);
	if (adjustment != ADJUST_NONE)
		names_require_distinct(names, psprintf("type %s", format_type_be(encoder->type)));
}

static void
rebuild(ValueEncoder *encoder)
{
	CompositeState *state = encoder->state.composite;
	TupleDesc current = lookup_rowtype_tupdesc(encoder->type, -1);

	/* Read now: an invalidation during the look-ups below must cause another rebuild. */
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

void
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

		if (i > 0)
			json_write_char(out, ',');
		json_write_raw(out, field->json_key, field->json_key_length);
		if (state->nulls[field->attribute_index])
			json_write_literal(out, "null");
		else
			field->encoder->write_json(field->encoder, state->values[field->attribute_index], out);
	}
	json_write_char(out, '}');
}

void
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
						 encoder_describe_nested(state->fields[i].encoder, description));
}

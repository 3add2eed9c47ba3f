/*
 * enum.c
 *		The writer for enums: the label that the value had when it was written.
 *
 * Labels are kept as finished JSON strings. ALTER TYPE adds and renames them without touching
 * the tables that use the type, so they are read again after any change to pg_enum.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_enum.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "encode/encoder.h"
#include "encode/json.h"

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

static uint64 catalog_generation = NEVER_LOADED + 1;

static void
note_catalog_change(Datum argument, int cache_id, uint32 hash_value)
{
	catalog_generation++;
}

void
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
	/* Read now: an invalidation during the scan must cause another one. */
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

void
enum_write_json(ValueEncoder *encoder, Datum value, StringInfo out)
{
	EnumState *state = encoder->state.enumeration;
	const EnumLabel *label = NULL;

	if (state->generation == catalog_generation)
		label = find_label(state, DatumGetObjectId(value));

	/*
	 * Also read again for an unknown value. ADD VALUE does not wait for transactions that use
	 * the type, and older minor releases do not replay its invalidation within those.
	 */
	if (label == NULL)
	{
		/* Schemas that list the labels have missed it too. */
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

void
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

/*
 * column.c
 *		Decides a column's name, whether its schema is optional, and its default.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "compat.h"
#include "encode/json.h"
#include "encode/names.h"
#include "route/column.h"
#include "route/source_type.h"

Row
row_create(int columns)
{
	return (Row){palloc(columns * sizeof(Datum)), palloc(columns * sizeof(bool))};
}

/* A virtual column has no value there, and null would be a wrong one. */
bool
column_is_in_wal(Form_pg_attribute column)
{
	return !column->attisdropped && column->attgenerated != ATTRIBUTE_GENERATED_VIRTUAL;
}

Bytes
bytes_from_buffer(StringInfo buffer)
{
	Bytes copy = {pnstrdup(buffer->data, buffer->len), buffer->len};

	pfree(buffer->data);
	return copy;
}

bool
row_lacks_value(const Row *row, TupleDesc columns, int position)
{
	return !row->nulls[position] && TupleDescAttr(columns, position)->attlen == -1 &&
		   VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(row->values[position]));
}

int
index_of_name(List *names, const char *name)
{
	ListCell *cell;

	foreach (cell, names)
		if (strcmp(lfirst(cell), name) == 0)
			return foreach_current_index(cell);
	return -1;
}

Bytes
member_label(const char *utf8_name)
{
	StringInfoData label;

	initStringInfo(&label);
	json_write_char(&label, ',');
	json_write_utf8(&label, utf8_name, (int) strlen(utf8_name));
	json_write_char(&label, ':');
	return bytes_from_buffer(&label);
}

/* Debezium looks no further down than the column's own type. */
static bool
is_not_null_domain(Oid type, TypeWatch *watch)
{
	HeapTuple tuple;
	bool not_null;

	if (get_typtype(type) != TYPTYPE_DOMAIN)
		return false;
	type_watch_add_type(watch, type);
	tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type);
	not_null = ((Form_pg_type) GETSTRUCT(tuple))->typnotnull;
	ReleaseSysCache(tuple);
	return not_null;
}

/* A domain's constraint lets some nulls through, so only a filler makes it safe to promise. */
static bool
is_required(const ColumnSource *source, int index, bool always_known)
{
	bool not_null = compat_column_has_no_nulls(source->descriptor, index);

	if (source->lacks_constraints)
		return false;
	if (!source->options->before_fillers)
		return not_null && always_known;
	return not_null ||
		   is_not_null_domain(TupleDescAttr(source->descriptor, index)->atttypid, source->watch);
}

/* Debezium gives a column of a domain no default. */
static const char *
stored_default(const ColumnSource *source, int index)
{
	Form_pg_attribute attribute = TupleDescAttr(source->descriptor, index);
	const TupleConstr *constraints = source->descriptor->constr;

	if (constraints == NULL || source->lacks_constraints ||
		(attribute->attgenerated != '\0' && source->column_names == NIL) ||
		get_typtype(attribute->atttypid) == TYPTYPE_DOMAIN)
		return NULL;
	for (int i = 0; i < constraints->num_defval; i++)
		if (constraints->defval[i].adnum == index + 1)
			return constraints->defval[i].adbin;
	return NULL;
}

/* Working these out leaves garbage, which must not stay for as long as the column does. */
static void
prepare_stand_ins(RoutedColumn *column, const ColumnSource *source, int index, bool required)
{
	const Options *options = source->options;
	const char *stored = options->schema_defaults || options->replace_null_with_default
							 ? stored_default(source, index)
							 : NULL;
	bool filled = required && options->before_fillers;
	bool has_default;
	MemoryContext scratch;
	MemoryContext caller_context;
	StringInfoData json;
	StringInfoData filler;
	Bytes text;

	column->null_text = column->filler = BYTES_LITERAL("null");
	if (stored == NULL && !filled)
		return;

	initStringInfo(&json);
	initStringInfo(&filler);
	scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc default", ALLOCSET_SMALL_SIZES);
	caller_context = MemoryContextSwitchTo(scratch);
	has_default =
		stored != NULL && encoder_write_default_json(column->encoder, stringToNode(stored),
													 source->column_names, source->watch, &json);
	if (filled && (!has_default ||
				   column_type_can_be_masked(TupleDescAttr(source->descriptor, index)->atttypid)))
		encoder_write_filler_json(column->encoder, source->watch, &filler);
	MemoryContextSwitchTo(caller_context);
	MemoryContextDelete(scratch);

	text = bytes_from_buffer(&filler);
	if (text.length > 0)
		column->null_text = column->filler = text;
	text = bytes_from_buffer(&json);
	if (has_default && options->schema_defaults)
		column->default_value = text.data;
	if (has_default && (filled || options->replace_null_with_default))
		column->null_text = text;
}

RoutedColumn
routed_column_create(const ColumnSource *source, int index, bool always_known, EncodeTarget target)
{
	const Options *options = source->options;
	Form_pg_attribute attribute = TupleDescAttr(source->descriptor, index);
	const char *name = NameStr(attribute->attname);
	char *description = psprintf("column \"%s\" of %s", name, source->name);
	EncodeOptions encode_options = {options->values, options->field_name_adjustment, target,
									description};
	bool required = is_required(source, index, always_known);
	RoutedColumn column = {.position = index, .is_varlena = attribute->attlen == -1};

	column.name = name_for_field(encode_to_utf8(name), options->field_name_adjustment);
	column.label = member_label(column.name);
	column.encoder =
		encoder_create(attribute->atttypid, attribute->atttypmod, !required, &encode_options);
	prepare_stand_ins(&column, source, index, required);
	column.source_type = source_type_parameters(source, attribute, stored_default(source, index));
	pfree(description);
	return column;
}

void
routed_column_set_mask(RoutedColumn *column, const ColumnMask *mask)
{
	StringInfoData json;

	column->mask = mask;
	if (mask == NULL)
		return;

	/* The default is the value of many rows, so it is as secret as they are. */
	column->default_value = NULL;
	column->null_text = column->filler;
	if (mask->constant == 0)
		return;
	initStringInfo(&json);
	encoder_write_json(column->encoder, mask->constant, &json);
	column->null_text = bytes_from_buffer(&json);
}

LogicalSchema *
routed_column_describe(const RoutedColumn *column, TypeWatch *watch)
{
	LogicalSchema *schema = encoder_describe(column->encoder, watch);

	schema->default_value = column->default_value;
	if (column->mask != NULL)
		column_mask_describe(column->mask, schema);
	else
		schema->parameters = list_concat_copy(schema->parameters, column->source_type);
	return schema;
}

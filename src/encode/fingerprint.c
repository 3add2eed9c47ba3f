/*
 * fingerprint.c
 *		Sums up all that decides how an encoder writes a value.
 *
 * A schema does not do for that. It changes where the values do not, as from integer to bigint or
 * with a new label of an enum, and says nothing of what is inside a value that is written as text.
 *
 * Equal fingerprints must mean equal JSON, so a writer that comes to read another option, or its
 * type modifier, needs a line in add_parameters(). Needless differences only cost a repair.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "common/text.h"
#include "encode/encoder.h"
#include "encode/fingerprint.h"
#include "encode/names.h"
#include "encode/scalars.h"

typedef struct Walk
{
	StringInfoData writers;
	List *enums;
	List *composites; /* each is described once, since types can nest exponentially */
} Walk;

static void add_encoder(Walk *walk, const ValueEncoder *encoder);
static void add_text_form(Walk *walk, Oid type);

/* Without options, the type is written as text, which does not show its attributes' names. */
static void
add_attributes(Walk *walk, Oid type, const EncodeOptions *options)
{
	TupleDesc attributes;

	appendStringInfo(&walk->writers, "row %u(", type);
	if (list_member_oid(walk->composites, type))
		return;
	walk->composites = lappend_oid(walk->composites, type);
	attributes = lookup_rowtype_tupdesc_copy(type, -1);
	for (int i = 0; i < attributes->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(attributes, i);

		if (attribute->attisdropped)
			continue;
		appendStringInfo(&walk->writers, ",%d ", attribute->attnum);
		if (options == NULL)
			add_text_form(walk, attribute->atttypid);
		else
		{
			appendStringInfo(&walk->writers, "\"%s\" ",
							 name_for_field(encode_to_utf8(NameStr(attribute->attname)),
											options->field_name_adjustment));
			add_encoder(walk,
						encoder_create(attribute->atttypid, attribute->atttypmod, true, options));
		}
	}
	appendStringInfoChar(&walk->writers, ')');
}

static void
add_text_form(Walk *walk, Oid type)
{
	Oid inner;

	check_stack_depth();
	type = getBaseType(type);
	appendStringInfo(&walk->writers, "text %u ", type);
	if (type_is_enum(type))
		walk->enums = list_append_unique_oid(walk->enums, type);
	else if (type_is_rowtype(type))
		add_attributes(walk, type, NULL);
	else if (OidIsValid(inner = get_element_type(type)) ||
			 OidIsValid(inner = get_range_subtype(type)) ||
			 OidIsValid(inner = get_multirange_range(type)))
		add_text_form(walk, inner);
}

/* Adds what the writer reads besides the value. The other options choose among writers. */
static void
add_parameters(Walk *walk, const ValueEncoder *encoder)
{
	const ValueOptions *options = &encoder->column->options.values;
	StringInfo out = &walk->writers;
	bool is_decimal = encoder->type == NUMERICOID || encoder->type == MONEYOID;

	if (encoder->is_binary)
		appendStringInfo(out, "binary %d ", options->binary_mode);
	if (is_decimal && options->decimal_mode == DECIMAL_PRECISE)
		appendStringInfo(out, "decimal %d %d ", options->decimal_format,
						 encoder->typmod < VARHDRSZ ? 0 : NUMERIC_SCALE(encoder->typmod));
	if (encoder->type == MONEYOID)
		appendStringInfo(out, "money %d %d ", options->decimal_mode,
						 options->money_fraction_digits);
	if (encoder->type == TIMESTAMPTZOID && options->time_mode != TIME_LOSSLESS)
		appendStringInfo(out, "digits %d ",
						 encoder->typmod < 0 ? MAX_TIMESTAMP_PRECISION : encoder->typmod);
	if (encoder->element != NULL)
		appendStringInfo(out, "bounds %d ", options->datatype_mode);
}

static void
add_encoder(Walk *walk, const ValueEncoder *encoder)
{
	Oid type = encoder->type;

	check_stack_depth();
	if (encoder->mapping != &unknown_type_mapping &&
		(type == INT2OID || type == INT4OID || type == INT8OID))
	{
		appendStringInfoString(&walk->writers, "integer ");
		return;
	}
	appendStringInfo(&walk->writers, "%p ", (void *) encoder->write_json);
	add_parameters(walk, encoder);
	if (encoder->element != NULL)
		add_encoder(walk, encoder->element);
	else if (encoder->mapping == &unknown_type_mapping ||
			 encoder->write_json == scalar_write_text_form || type_is_enum(type))
		add_text_form(walk, type);
	else if (type_is_rowtype(type))
		add_attributes(walk, type, &encoder->column->options);
}

static int
compare_labels(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/* A new label has a higher OID than the others, so it only adds to the end of the text. */
static char *
describe_labels(List *enums)
{
	List *labels = NIL;
	StringInfoData text;
	ListCell *cell;

	foreach (cell, enums)
	{
		CatCList *rows = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(lfirst_oid(cell)));

		for (int i = 0; i < rows->n_members; i++)
		{
			Form_pg_enum row = (Form_pg_enum) GETSTRUCT(&rows->members[i]->tuple);

			labels = lappend(labels, psprintf("%08x %s\n", row->oid, NameStr(row->enumlabel)));
		}
		ReleaseSysCacheList(rows);
	}
	list_sort(labels, compare_labels);
	initStringInfo(&text);
	foreach (cell, labels)
		appendStringInfoString(&text, lfirst(cell));
	return text.data;
}

Fingerprint
fingerprint_of(const ValueEncoder *encoder)
{
	Walk walk = {0};

	initStringInfo(&walk.writers);
	add_encoder(&walk, encoder);
	return (Fingerprint){walk.writers.data, walk.enums ? describe_labels(walk.enums) : ""};
}

Fingerprint
fingerprint_of_text(List *types)
{
	Walk walk = {0};
	ListCell *cell;

	initStringInfo(&walk.writers);
	foreach (cell, types)
		add_text_form(&walk, lfirst_oid(cell));
	return (Fingerprint){walk.writers.data, describe_labels(walk.enums)};
}

bool
fingerprint_is_kept(Fingerprint before, Fingerprint after)
{
	return strcmp(before.writers, after.writers) == 0 && starts_with(after.labels, before.labels);
}

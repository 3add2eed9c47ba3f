/*
 * table.c
 *		Prepares a table's topic, field names and encoders, and writes its rows with them.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "compat.h"
#include "encode/json.h"
#include "route/table.h"

#define UTF8_IS_CONTINUATION(byte) (((byte) >> 6) == 2)
#define UTF8_STARTS_ASTRAL(byte) ((byte) >= 0xF0)

static bool
is_legal_in_topic(unsigned char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
		   c == '_' || c == '-';
}

/* As Debezium does, replaces each UTF-16 code unit that Kafka forbids with an underscore. */
static char *
topic_name(const char *prefix, const char *schema, const char *table)
{
	const char *wanted = encode_to_utf8(psprintf("%s.%s.%s", prefix, schema, table));
	StringInfoData name;

	initStringInfo(&name);
	for (const unsigned char *c = (const unsigned char *) wanted; *c != '\0'; c++)
	{
		if (is_legal_in_topic(*c))
			appendStringInfoChar(&name, (char) *c);
		else if (!UTF8_IS_CONTINUATION(*c))
			appendStringInfoString(&name, UTF8_STARTS_ASTRAL(*c) ? "__" : "_");
	}
	return pnstrdup(name.data, TOPIC_NAME_MAX);
}

Topic
table_topic(Oid table, const Options *options)
{
	const char *schema = get_namespace_name(get_rel_namespace(table));

	return (Topic){topic_name(options->topic_prefix, schema, get_rel_name(table)),
				   options->topic_partitions, options->topic_replicas};
}

static void
append_quoted(StringInfo out, const char *before, const char *text)
{
	appendStringInfoString(out, before);
	json_write_text(out, text, (int) strlen(text));
}

/* A StringInfo starts at a kilobyte, too much to keep for every column. */
static Bytes
compact(StringInfo text)
{
	Bytes copy = {pnstrdup(text->data, text->len), text->len};

	pfree(text->data);
	return copy;
}

Bytes
member_label(const char *name)
{
	StringInfoData label;

	initStringInfo(&label);
	append_quoted(&label, ",", name);
	appendStringInfoChar(&label, ':');
	return compact(&label);
}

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

EncodeOptions
table_encode_options(const Options *options)
{
	return (EncodeOptions){.money_fraction_digits = options->values.money_fraction_digits,
						   .unavailable_placeholder = options->values.unavailable_placeholder};
}

static void
prepare_columns(RoutedTable *table, TupleDesc stored, TupleDesc published, List *key)
{
	EncodeOptions encode_options = table_encode_options(table->options);
	AttrMap *positions = compat_build_attrmap_by_name(stored, published);

	table->columns = palloc(published->natts * sizeof(RoutedColumn));
	table->key_count = list_length(key);
	table->key_columns = palloc0(table->key_count * sizeof(RoutedColumn));
	for (int i = 0; i < published->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(published, i);
		RoutedColumn *column = &table->columns[table->column_count];
		ListCell *cell;

		if (!column_is_in_wal(attribute))
			continue;
		column->label = member_label(NameStr(attribute->attname));
		column->position = positions->attnums[i] - 1;
		column->is_varlena = attribute->attlen == -1;
		column->encoder = encoder_create(attribute->atttypid, attribute->atttypmod,
										 !attribute->attnotnull, &encode_options);
		table->column_count++;

		foreach (cell, key)
			if (strcmp(lfirst(cell), NameStr(attribute->attname)) == 0)
				table->key_columns[foreach_current_index(cell)] = *column;
	}
}

RoutedTable *
routed_table_create(Relation stored, Relation published, List *key, const Options *options)
{
	RoutedTable *table = palloc0(sizeof(RoutedTable));
	const char *schema = get_namespace_name(RelationGetNamespace(published));
	const char *name = RelationGetRelationName(published);
	StringInfoData fields;

	table->options = options;
	table->topic = table_topic(RelationGetRelid(published), options);
	table->source.table = RelationGetRelid(published);

	initStringInfo(&fields);
	append_quoted(&fields, ",\"schema\":", schema);
	append_quoted(&fields, ",\"table\":", name);
	table->source_fields = compact(&fields);

	prepare_columns(table, RelationGetDescr(stored), RelationGetDescr(published), key);
	return table;
}

/* Vacuum may have removed what such a pointer leads to, so it is never followed. */
static inline bool
is_unchanged_toast(const RoutedColumn *column, const Row *row)
{
	return column->is_varlena &&
		   VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(row->values[column->position]));
}

static void
write_object(const RoutedColumn *columns, int count, const Row *row, const Row *old_row,
			 StringInfo out)
{
	int start = out->len;

	for (const RoutedColumn *column = columns; column < columns + count; column++)
	{
		int position = column->position;

		json_write_raw(out, column->label.data, column->label.length);
		if (row->nulls[position])
			json_write_literal(out, "null");
		else if (!is_unchanged_toast(column, row))
			encoder_write_json(column->encoder, row->values[position], out);
		else if (old_row && !old_row->nulls[position] && !is_unchanged_toast(column, old_row))
			encoder_write_json(column->encoder, old_row->values[position], out);
		else
			encoder_write_unavailable_json(column->encoder, out);
	}

	/* The first label's comma becomes the brace. */
	if (count > 0)
		out->data[start] = '{';
	else
		json_write_literal(out, "{");
	json_write_literal(out, "}");
}

void
routed_table_write_row(const RoutedTable *table, const Row *row, const Row *old_row, StringInfo out)
{
	write_object(table->columns, table->column_count, row, old_row, out);
}

void
routed_table_write_key(const RoutedTable *table, const Row *row, const Row *old_row, StringInfo out)
{
	write_object(table->key_columns, table->key_count, row, old_row, out);
}

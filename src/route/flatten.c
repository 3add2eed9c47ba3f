/*
 * flatten.c
 *		Writes the row alone in place of the envelope, with the metadata that is asked for.
 */
#include "postgres.h"

#include "catalog/publication.h"
#include "format/buffer.h"
#include "route/envelope_schema.h"
#include "route/flatten.h"

#define DELETED_FIELD "__deleted"

typedef struct FlatField
{
	const AddedField *added;
	const char *name; /* in UTF-8 */
	Bytes label;
} FlatField;

struct Flattening
{
	List *fields;
	List *headers;
	bool marks_deletes;
};

static List *
prepare_fields(const char *option, const char *prefix)
{
	List *fields;
	ListCell *cell;

	(void) added_fields_parse(option, &fields);
	foreach (cell, fields)
	{
		FlatField *field = palloc(sizeof(FlatField));

		field->added = lfirst(cell);
		field->name = encode_to_utf8(psprintf("%s%s", prefix, field->added->name));
		field->label = member_label(field->name);
		lfirst(cell) = field;
	}
	return fields;
}

static void
require_distinct_names(const RoutedTable *table, const Flattening *flat)
{
	List *names = flat->marks_deletes ? list_make1(makeString(DELETED_FIELD)) : NIL;
	int added = list_length(flat->fields);

	for (int i = 0; i < added + table->column_count; i++)
	{
		const char *name = i < added ? ((FlatField *) list_nth(flat->fields, i))->name
									 : table->columns[i - added].name;
		String *node = makeString(unconstify(char *, name));

		if (list_member(names, node))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errreason(REASON_INVALID_CONFIGURATION),
					errmsg("the flattened rows of table %s would have two fields of one name",
						   qualified_table_name(table->source.table)),
					errhint("Change add.fields or add.fields.prefix, or exclude the column."));
		if (i < added)
			names = lappend(names, node);
	}
}

Flattening *
flatten_prepare(const RoutedTable *table)
{
	const FlattenOptions *options = &table->options->flatten;
	Flattening *flat = palloc(sizeof(Flattening));

	flat->fields = prepare_fields(options->fields, options->field_prefix);
	flat->headers = prepare_fields(options->headers, options->header_prefix);
	flat->marks_deletes =
		options->deletes == DELETE_REWRITE || options->deletes == DELETE_REWRITE_WITH_TOMBSTONE;
	require_distinct_names(table, flat);
	return flat;
}

static LogicalSchema *
member_schema(const LogicalSchema *parent, const char *name)
{
	ListCell *cell;

	foreach (cell, parent->fields)
		if (strcmp(((SchemaField *) lfirst(cell))->name, name) == 0)
			return ((SchemaField *) lfirst(cell))->schema;
	elog(ERROR, "the envelope has no member \"%s\"", name);
}

LogicalSchema *
flatten_schema(const RoutedTable *table)
{
	const Flattening *flat = table->flattening;
	const LogicalSchema *envelope = envelope_schema(table);
	LogicalSchema *row = member_schema(envelope, "after");
	ListCell *cell;

	if (flat->marks_deletes)
		schema_add_plain_field(row, DELETED_FIELD, SCHEMA_STRING, SCHEMA_OPTIONAL);
	foreach (cell, flat->fields)
	{
		const FlatField *field = lfirst(cell);
		const char *parent = field->added->parent;
		LogicalSchema *schema = palloc(sizeof(LogicalSchema));

		*schema = *member_schema(parent ? member_schema(envelope, parent) : envelope,
								 field->added->member);
		schema->optional = true;
		schema->default_value = NULL;
		schema_add_field(row, field->name, schema);
	}
	row->optional = false;
	return row;
}

FlatRecord
flatten_record_for(const RoutedTable *table, const EnvelopeContent *content)
{
	int deletes = table->options->flatten.deletes;

	if (content == NULL)
		return deletes == DELETE_REWRITE_WITH_TOMBSTONE ? FLAT_TOMBSTONE : FLAT_NOTHING;
	if (content->after != NULL)
		return FLAT_ROW;
	if (content->before == NULL || deletes == DELETE_DROP)
		return FLAT_NOTHING;
	return table->flattening->marks_deletes ? FLAT_ROW : FLAT_TOMBSTONE;
}

void
flatten_write(Envelope *envelope, const RoutedTable *table, const EnvelopeContent *content,
			  StringInfo out)
{
	const Flattening *flat = table->flattening;
	ListCell *cell;
	int start;

	wrapper_open(table->value_wrapper, out);
	start = out->len;
	routed_table_write_row(table, content->after ? content->after : content->before,
						   content->old_row, out);

	/* With no columns, the first label's comma becomes the brace. */
	out->len -= table->column_count > 0 ? 1 : 2;
	if (flat->marks_deletes && content->after != NULL)
		json_write_literal(out, ",\"" DELETED_FIELD "\":\"false\"");
	else if (flat->marks_deletes)
		json_write_literal(out, ",\"" DELETED_FIELD "\":\"true\"");
	foreach (cell, flat->fields)
	{
		const FlatField *field = lfirst(cell);

		json_write_raw(out, field->label.data, field->label.length);
		envelope_write_field(envelope, table, content, field->added, out);
	}
	if (out->len == start)
		json_write_char(out, '{');
	out->data[start] = '{';
	json_write_char(out, '}');
	wrapper_close(table->value_wrapper, out);
}

static Bytes
header_value(Envelope *envelope, const RoutedTable *table, const EnvelopeContent *content,
			 const AddedField *field)
{
	StringInfoData text;

	initStringInfo(&text);
	envelope_write_field(envelope, table, content, field, &text);
	if (strcmp(text.data, "null") == 0)
		return BYTES_NULL;
	json_to_header_text(&text, 0);
	return (Bytes){text.data, text.len};
}

void
flatten_add_headers(Envelope *envelope, const RoutedTable *table, const EnvelopeContent *content,
					bool is_tombstone, Record *record)
{
	ListCell *cell;

	foreach (cell, table->flattening->headers)
	{
		const FlatField *header = lfirst(cell);

		record->headers[record->header_count++] = (RecordHeader){
			bytes_of(header->name), header_value(envelope, table, content, header->added)};
	}

	/* Debezium's has the headers of its delete, and then gets this one again. */
	if (is_tombstone)
		foreach (cell, table->flattening->headers)
		{
			const FlatField *header = lfirst(cell);

			if (strcmp(header->added->member, "op") == 0)
				record->headers[record->header_count++] =
					(RecordHeader){bytes_of(header->name), BYTES_LITERAL("d")};
		}
}

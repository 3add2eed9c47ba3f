/*
 * table_row.c
 *		Writes a row or its key as JSON, with what was prepared for its table.
 */
#include "postgres.h"

#include "compat.h"
#include "encode/json.h"
#include "format/buffer.h"
#include "route/table.h"

/* Vacuum may have removed what such a pointer leads to, so it is never followed. */
static inline bool
is_unchanged_toast(const RoutedColumn *column, const Row *row)
{
	return column->is_varlena &&
		   VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(row->values[column->position]));
}

static inline void
write_value(const RoutedColumn *column, Datum value, StringInfo out)
{
	if (unlikely(column->mask != NULL))
		value = column_mask_apply(column->mask, value);
	encoder_write_json(column->encoder, value, out);
}

/* Returns false if a placeholder stands for a value. */
static bool
write_object(const RoutedColumn *columns, int count, const Row *row, const Row *old_row,
			 StringInfo out)
{
	int start = out->len;
	bool complete = true;

	for (const RoutedColumn *column = columns; column < columns + count; column++)
	{
		int position = column->position;

		json_write_raw(out, column->label.data, column->label.length);
		if (row->nulls[position])
			json_write_raw(out, column->null_text.data, column->null_text.length);
		else if (!is_unchanged_toast(column, row))
			write_value(column, row->values[position], out);
		else if (old_row && !old_row->nulls[position] && !is_unchanged_toast(column, old_row))
			write_value(column, old_row->values[position], out);
		else if (column->mask != NULL && column->mask->constant != 0)
			write_value(column, column->mask->constant, out);
		else
		{
			encoder_write_unavailable_json(column->encoder, out);
			complete = false;
		}
	}

	/* The first label's comma becomes the brace. */
	if (count > 0)
		out->data[start] = '{';
	else
		json_write_literal(out, "{");
	json_write_literal(out, "}");
	return complete;
}

void
routed_table_write_row(const RoutedTable *table, const Row *row, const Row *old_row, StringInfo out)
{
	int start = out->len;

	write_object(table->columns, table->column_count, row, old_row, out);
	if (escapes_astral(table->options))
		json_escape_astral(out, start);
}

bool
routed_table_write_key(const RoutedTable *table, const Row *row, const Row *old_row, StringInfo out)
{
	int start;
	bool complete;

	wrapper_open(table->key_wrapper, out);
	start = out->len;
	complete = write_object(table->key_columns, table->key_count, row, old_row, out);
	if (unlikely(table->key_suffix.data != NULL))
	{
		out->len--;
		json_write_raw(out, table->key_suffix.data, table->key_suffix.length);
		json_write_char(out, '}');
	}
	if (escapes_astral(table->options))
		json_escape_astral(out, start);
	wrapper_close(table->key_wrapper, out);
	return complete;
}

void
routed_table_write_header_key(const RoutedTable *table, const Row *row, const Row *old_row,
							  StringInfo out)
{
	int start = out->len;

	write_object(table->header_key_columns, table->key_count, row, old_row, out);
	if (table->options->values.datatype_mode == DATATYPES_DEBEZIUM)
		json_to_header_text(out, start);
}

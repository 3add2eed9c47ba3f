/*
 * record_text.c
 *		Spells a record out for a person to read, whatever its format.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "compare/avro_reader.h"
#include "monitor/record_text.h"

struct RecordPrinter
{
	const char *topic_prefix;
	KeyFormat key_format;
	AvroReader *avro_keys; /* each is NULL unless that part is in Avro */
	AvroReader *avro_values;
};

RecordPrinter *
record_printer_create(const RoutedTable *table, const Options *options)
{
	RecordPrinter *printer = palloc0(sizeof(RecordPrinter));

	printer->topic_prefix = options->shadow_prefix ? options->shadow_prefix : "";
	printer->key_format = table ? format_of_keys(table->options) : KEYS_STRING;
	if (printer->key_format == KEYS_AVRO)
		printer->avro_keys = avro_reader_create_whole(routed_table_key_schema(table));
	if (table != NULL && table->options->format == FORMAT_AVRO)
		printer->avro_values = avro_reader_create_whole(routed_table_value_schema(table));
	return printer;
}

/* Returns JSON, or the bytes themselves if they are not Avro. */
static Bytes
decode(AvroReader *reader, Bytes bytes, const RecordSchema *schema)
{
	Bytes json = reader ? avro_reader_read(reader, bytes, schema) : BYTES_NULL;

	return json.data != NULL ? json : bytes;
}

Bytes
record_printer_decode(RecordPrinter *printer, Bytes value, const RecordSchema *schema)
{
	return decode(printer->avro_values, value, schema);
}

Bytes
record_printer_decode_key(RecordPrinter *printer, Bytes key, const RecordSchema *schema)
{
	return decode(printer->avro_keys, key, schema);
}

static char *
as_text(Bytes bytes, bool is_binary)
{
	char *hex;

	if (bytes.data == NULL)
		return NULL;
	if (!is_binary && pg_encoding_verifymbstr(PG_UTF8, bytes.data, bytes.length) == bytes.length)
		return pg_any_to_server(pnstrdup(bytes.data, bytes.length), bytes.length, PG_UTF8);
	hex = palloc0(2 * (Size) bytes.length + sizeof("\\x"));
	hex[0] = '\\';
	hex[1] = 'x';
	(void) hex_encode(bytes.data, bytes.length, hex + 2);
	return hex;
}

static char *
key_as_text(RecordPrinter *printer, const Record *record)
{
	StringInfoData digits;

	initStringInfo(&digits);
	if ((printer->key_format == KEYS_INTEGER || printer->key_format == KEYS_LONG) &&
		integer_key_read(printer->key_format, record->key, &digits))
		return digits.data;
	return as_text(record_printer_decode_key(printer, record->key, record->key_schema),
				   record->key_form == FORM_BINARY && printer->avro_keys == NULL);
}

static void
push_text(JsonbParseState **state, JsonbIteratorToken token, Bytes bytes)
{
	JsonbValue value = {.type = bytes.data ? jbvString : jbvNull};

	if (bytes.data != NULL)
	{
		value.val.string.val = as_text(bytes, false);
		value.val.string.len = (int) strlen(value.val.string.val);
	}
	(void) pushJsonbValue(state, token, &value);
}

static Jsonb *
headers_as_jsonb(List *headers)
{
	JsonbParseState *state = NULL;
	ListCell *cell;

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	foreach (cell, headers)
	{
		const RecordHeader *header = lfirst(cell);

		push_text(&state, WJB_KEY, header->name);
		push_text(&state, WJB_VALUE, header->value);
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

/* The headers are given apart, because a record in Kafka can have more than a Record holds. */
RecordText
record_print(RecordPrinter *printer, const Record *record, List *headers)
{
	return (RecordText){psprintf("%s%s", printer->topic_prefix, record->topic->name),
						key_as_text(printer, record),
						as_text(record_printer_decode(printer, record->value, record->value_schema),
								record->value_form == FORM_BINARY && printer->avro_values == NULL),
						headers_as_jsonb(headers)};
}

/*
 * avro_reader.c
 *		Turns Avro in Confluent's wire format back into JSON.
 *
 * The JSON shows values and not their types: a union is its branch, an int is spelt as a long, and
 * a float as a double. So records of different versions of a schema can be compared.
 *
 * Neither the bytes nor their schema need be ours. A schema can refer to itself and can describe
 * many values in no bytes, so depth, work and output each have a limit. What passes one is
 * unreadable, and raises no error.
 */
#include "postgres.h"

#include <math.h>

#include "common/base64.h"
#include "common/shortest_dec.h"
#include "common/string.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"

#include "compare/avro_reader.h"
#include "encode/json_reader.h"
#include "encode/json_scanner.h"
#include "encode/names.h"
#include "format/format.h"
#include "kafka_client/topic_reader.h"

#define DEEPEST_NESTING 300
#define VALUES_PER_BYTE 8
#define LARGEST_OUTPUT ((int64) MaxAllocSize / 4)

/* Any bytes that start with a zero seem to have an id, and each new id costs a request. */
#define MOST_UNKNOWN_IDS 1000

typedef enum AvroKind
{
	AVRO_NULL,
	AVRO_BOOLEAN,
	AVRO_INT,
	AVRO_LONG,
	AVRO_FLOAT,
	AVRO_DOUBLE,
	AVRO_BYTES,
	AVRO_STRING,
	AVRO_ARRAY,
	AVRO_MAP,
	AVRO_RECORD,
	AVRO_UNION,
} AvroKind;

/* We write no enum and no fixed, so a schema that has one is not ours and need not be read. */
static const char *const kind_names[AVRO_UNION] = {"null",	"boolean", "int",	"long",
												   "float", "double",  "bytes", "string",
												   "array", "map",	   "record"};

/* A record's field, a union's branch, or the items of a collection. */
typedef struct AvroPart
{
	struct AvroType *type;
	Bytes label; /* of a field: ,"name": or null if the JSON leaves it out */
} AvroPart;

typedef struct AvroType
{
	AvroKind kind;
	const char *name; /* of a record, with its namespace */
	int part_count;
	AvroPart *parts;
} AvroType;

/* A field of the model, with the fields of the struct that it holds. */
typedef struct FieldName
{
	const char *in_avro;
	const char *original;
	List *fields;
} FieldName;

typedef struct KnownSchema
{
	int32 id;
	const AvroType *type; /* NULL if it is unknown or cannot be read */
} KnownSchema;

struct AvroReader
{
	MemoryContext context;
	bool is_whole;
	List *names; /* of FieldName */
	HTAB *by_id; /* made when it is first needed */
	const KnownSchema *latest;
	int unknown_ids;

	/* The schema that a caller last gave. */
	MemoryContext given_context;
	Bytes given_definition;
	const AvroType *given_type;

	StringInfoData json;
};

typedef struct Decoder
{
	const uint8 *next;
	const uint8 *end;
	int64 values_left;
} Decoder;

/* ---- Schemas ---- */

static List *
field_names(const LogicalSchema *schema)
{
	List *names = NIL;
	ListCell *cell;

	check_stack_depth();
	if (schema->items != NULL)
		return field_names(schema->items);
	foreach (cell, schema->fields)
	{
		const SchemaField *field = lfirst(cell);
		FieldName *name = palloc(sizeof(FieldName));

		*name = (FieldName){name_for_field(field->name, ADJUST_AVRO), pstrdup(field->name),
							field_names(field->schema)};
		names = lappend(names, name);
	}
	return names;
}

static FieldName
find_field_name(List *names, const char *in_avro)
{
	ListCell *cell;

	foreach (cell, names)
		if (strcmp(((FieldName *) lfirst(cell))->in_avro, in_avro) == 0)
			return *(FieldName *) lfirst(cell);
	return (FieldName){in_avro, in_avro};
}

static const JsonNode *
member(const JsonNode *object, const char *name)
{
	ListCell *cell;

	if (object->kind == JSON_KIND_OBJECT)
		foreach (cell, object->children)
			if (strcmp(((JsonNode *) lfirst(cell))->name, name) == 0)
				return lfirst(cell);
	return NULL;
}

static const char *
string_member(const JsonNode *object, const char *name)
{
	const JsonNode *node = member(object, name);

	return node != NULL && node->kind == JSON_KIND_STRING ? node->text.data : NULL;
}

/* Where in a schema a type stands. */
typedef struct Scope
{
	List **records; /* that have been defined so far */
	const char *namespace;
	List *names;
	int depth;
} Scope;

static AvroType *parse_type(const JsonNode *node, Scope scope);

static AvroType *
make_type(AvroKind kind, int part_count)
{
	AvroType *type = palloc(sizeof(AvroType));

	*type = (AvroType){kind, NULL, part_count,
					   part_count > 0 ? palloc0(part_count * sizeof(AvroPart)) : NULL};
	return type;
}

static char *
full_name(const char *name, const char *namespace)
{
	return strchr(name, '.') || *namespace == '\0' ? pstrdup(name)
												   : psprintf("%s.%s", namespace, name);
}

static Bytes
label_of(const char *name)
{
	StringInfoData label;

	initStringInfo(&label);
	appendStringInfoString(&label, ",\"");
	json_append_plain(&label, bytes_of(name));
	appendStringInfoString(&label, "\":");
	return bytes_from_buffer(&label);
}

static AvroType *
parse_record(const JsonNode *node, Scope scope)
{
	const char *name = string_member(node, "name");
	const char *namespace = string_member(node, "namespace");
	const JsonNode *fields = member(node, "fields");
	List *names = scope.names;
	const char *dot;
	AvroType *record;

	if (name == NULL || fields == NULL)
		return NULL;
	record = make_type(AVRO_RECORD, list_length(fields->children));
	record->name = full_name(name, namespace ? namespace : scope.namespace);
	*scope.records = lappend(*scope.records, record);
	dot = strrchr(record->name, '.');
	scope.namespace = dot ? pnstrdup(record->name, dot - record->name) : "";

	for (int i = 0; i < record->part_count; i++)
	{
		const JsonNode *field = list_nth(fields->children, i);
		FieldName known;

		if ((name = string_member(field, "name")) == NULL)
			return NULL;
		known = find_field_name(names, name);
		scope.names = known.fields;
		record->parts[i] =
			(AvroPart){parse_type(member(field, "type"), scope), label_of(known.original)};
		if (record->parts[i].type == NULL)
			return NULL;
	}
	return record;
}

static AvroType *
parse_union(const JsonNode *node, Scope scope)
{
	AvroType *type = make_type(AVRO_UNION, list_length(node->children));

	for (int i = 0; i < type->part_count; i++)
		if ((type->parts[i].type = parse_type(list_nth(node->children, i), scope)) == NULL)
			return NULL;
	return type;
}

static AvroType *
find_record(const char *name, Scope scope)
{
	const char *qualified = full_name(name, scope.namespace);
	AvroType *without_namespace = NULL;
	ListCell *cell;

	foreach (cell, *scope.records)
	{
		AvroType *record = lfirst(cell);

		if (strcmp(record->name, qualified) == 0)
			return record;
		if (strcmp(record->name, name) == 0)
			without_namespace = record;
	}
	return without_namespace;
}

/* Returns NULL if the node is not a type that can be read. */
static AvroType *
parse_type(const JsonNode *node, Scope scope)
{
	const char *word;
	AvroKind kind = 0;
	AvroType *type;

	CHECK_FOR_INTERRUPTS();
	if (node == NULL || ++scope.depth > DEEPEST_NESTING)
		return NULL;
	if (node->kind == JSON_KIND_ARRAY)
		return parse_union(node, scope);
	word = node->kind == JSON_KIND_STRING ? node->text.data : string_member(node, "type");
	if (word == NULL)
		return NULL;

	while (kind < AVRO_UNION && strcmp(word, kind_names[kind]) != 0)
		kind++;
	if (kind == AVRO_UNION)
		return find_record(word, scope);
	if (kind == AVRO_RECORD)
		return parse_record(node, scope);
	if (kind != AVRO_ARRAY && kind != AVRO_MAP)
		return make_type(kind, 0);
	type = make_type(kind, 1);
	type->parts->type = parse_type(member(node, kind == AVRO_MAP ? "values" : "items"), scope);
	return type->parts->type != NULL ? type : NULL;
}

/* Leaves out the fields whose labels are not found in "wanted". */
static void
keep_fields(AvroType *record, const char *wanted)
{
	for (AvroPart *part = record->parts; part < record->parts + record->part_count; part++)
		if (part->label.data != NULL && strstr(wanted, part->label.data) == NULL)
			part->label = BYTES_NULL;
}

/* Most of an envelope says nothing of the row, and spelling it out would take most of the time. */
static void
shorten_envelope(AvroType *envelope)
{
	keep_fields(envelope, ",\"after\":,\"source\":,\"op\":");
	for (int i = 0; i < envelope->part_count; i++)
		if (bytes_equal(envelope->parts[i].label, BYTES_LITERAL(",\"source\":")))
			keep_fields(envelope->parts[i].type, ",\"name\":,\"db\":,\"schema\":,\"table\":");
}

/* Returns the record that the text describes, in "context"; or NULL. */
static const AvroType *
parse_schema(const AvroReader *reader, Bytes text, MemoryContext context)
{
	MemoryContext scratch =
		AllocSetContextCreate(context, "outbox_cdc Avro schema", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	const JsonNode *tree = json_tree_fits_limit(text) ? json_tree_parse(text) : NULL;
	List *records = NIL;
	AvroType *type;

	MemoryContextSwitchTo(context);
	type = parse_type(tree, (Scope){&records, "", reader->names});
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
	if (!reader->is_whole && type != NULL && type->kind == AVRO_RECORD &&
		pg_str_endswith(type->name, "Envelope"))
		shorten_envelope(type);
	return type;
}

static const AvroType *
type_with_id(AvroReader *reader, int32 id)
{
	KnownSchema *known;

	if (reader->latest != NULL && reader->latest->id == id)
		return reader->latest->type;
	if (reader->by_id == NULL)
		reader->by_id = hash_create("outbox_cdc Avro schemas", 16,
									&(HASHCTL){.keysize = sizeof(int32),
											   .entrysize = sizeof(KnownSchema),
											   .hcxt = reader->context},
									HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	if ((known = hash_search(reader->by_id, &id, HASH_FIND, NULL)) == NULL)
	{
		const AvroType *type = NULL;
		const char *text;

		if (reader->unknown_ids >= MOST_UNKNOWN_IDS)
			return NULL;
		if ((text = topic_reader_schema_of(id)) != NULL)
			type = parse_schema(reader, bytes_of(text), reader->context);
		else
			reader->unknown_ids++;
		known = hash_search(reader->by_id, &id, HASH_ENTER, NULL);
		known->type = type;
	}
	reader->latest = known;
	return known->type;
}

static const AvroType *
type_with_definition(AvroReader *reader, Bytes definition)
{
	int start;

	if (bytes_equal(definition, reader->given_definition))
		return reader->given_type;
	reader->given_definition = BYTES_NULL;
	if (reader->given_context == NULL)
		reader->given_context =
			AllocSetContextCreate(reader->context, "outbox_cdc Avro", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(reader->given_context);

	start = (int) strlen(definition.data) + 1;
	reader->given_type = parse_schema(
		reader, (Bytes){definition.data + start, definition.length - start}, reader->given_context);
	reader->given_definition =
		(Bytes){memcpy(MemoryContextAlloc(reader->given_context, definition.length),
					   definition.data, definition.length),
				definition.length};
	return reader->given_type;
}

/* ---- Values. Each function returns false at bad bytes, and only skips if "out" is NULL. ---- */

static bool read_value(Decoder *decoder, const AvroType *type, int depth, StringInfo out);

/* Unlike json_reserve(), this is not subject to the limit on the size of our own records. */
static inline char *
reserve(StringInfo out, int length)
{
	if (unlikely(out->maxlen - out->len <= length))
		enlargeStringInfo(out, length);
	return out->data + out->len;
}

static inline bool
put(StringInfo out, Bytes text)
{
	if (out != NULL)
		json_advance(out, (char *) memcpy(reserve(out, text.length), text.data, text.length) +
							  text.length);
	return true;
}

static inline bool
read_long(Decoder *decoder, int64 *number)
{
	uint64 bits = 0;

	for (int shift = 0; shift < 64 && decoder->next < decoder->end; shift += 7)
	{
		bits |= (uint64) (*decoder->next & 0x7F) << shift;
		if (*decoder->next++ < 0x80)
		{
			*number = (int64) ((bits >> 1) ^ (0 - (bits & 1)));
			return true;
		}
	}
	return false;
}

static inline bool
read_integer(Decoder *decoder, AvroKind kind, StringInfo out)
{
	int64 number;

	if (!read_long(decoder, &number) || (kind == AVRO_INT && number != (int32) number))
		return false;
	if (out != NULL)
	{
		char *dest = reserve(out, MAXINT8LEN + 1);

		json_advance(out, dest + pg_lltoa(number, dest));
	}
	return true;
}

static bool
read_float(Decoder *decoder, int size, StringInfo out)
{
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];
	uint64 bits = 0;
	double number;
	Bytes quote;

	if (decoder->end - decoder->next < size)
		return false;
	for (int i = 0; i < size; i++)
		bits |= (uint64) *decoder->next++ << (i * BITS_PER_BYTE);
	if (out == NULL)
		return true;
	if (size == sizeof(float))
	{
		uint32 narrow_bits = (uint32) bits;
		float narrow;

		memcpy(&narrow, &narrow_bits, sizeof(narrow));
		number = narrow;
	}
	else
		memcpy(&number, &bits, sizeof(number));
	quote = isfinite(number) ? BYTES_LITERAL("") : BYTES_LITERAL("\"");
	return put(out, quote) &&
		   put(out, (Bytes){digits, double_to_shortest_decimal_bufn(number, digits)}) &&
		   put(out, quote);
}

static inline bool
read_string(Decoder *decoder, AvroKind kind, StringInfo out)
{
	int64 length;
	Bytes bytes;

	if (!read_long(decoder, &length) || length < 0 || length > decoder->end - decoder->next)
		return false;
	bytes = (Bytes){(const char *) decoder->next, (int) length};
	decoder->next += length;
	if (out == NULL)
		return true;

	/* An escape has up to six bytes. */
	if (out->len + 6 * length > (int64) MaxAllocSize - LARGEST_OUTPUT)
		return false;
	(void) put(out, BYTES_LITERAL("\""));
	if (kind == AVRO_STRING)
		json_append_plain(out, bytes);
	else
	{
		int room = pg_b64_enc_len(bytes.length);
		char *dest = reserve(out, room);

		json_advance(out,
					 dest + pg_b64_encode((const void *) bytes.data, bytes.length, dest, room));
	}
	return put(out, BYTES_LITERAL("\""));
}

/* Every member or item was written after a comma. The first comma becomes the opening bracket. */
static inline bool
enclose(StringInfo out, int start, const char *brackets)
{
	if (out == NULL || out->len == start)
		return put(out, (Bytes){brackets, 2});
	out->data[start] = brackets[0];
	return put(out, (Bytes){brackets + 1, 1});
}

static bool
read_record(Decoder *decoder, const AvroType *type, int depth, StringInfo out)
{
	int start = out ? out->len : 0;

	for (const AvroPart *field = type->parts; field < type->parts + type->part_count; field++)
	{
		StringInfo field_out = field->label.data != NULL ? out : NULL;

		if (!put(field_out, field->label) || !read_value(decoder, field->type, depth, field_out))
			return false;
	}
	return enclose(out, start, "{}");
}

/* A collection comes in blocks. One whose count is negative also has its size in bytes. */
static bool
read_collection(Decoder *decoder, const AvroType *type, int depth, StringInfo out)
{
	bool is_map = type->kind == AVRO_MAP;
	int start = out ? out->len : 0;
	int64 count;
	int64 size;

	while (read_long(decoder, &count) && (count >= 0 || read_long(decoder, &size)))
	{
		if (count == 0)
			return enclose(out, start, is_map ? "{}" : "[]");
		for (; count != 0; count += count < 0 ? 1 : -1)
		{
			CHECK_FOR_INTERRUPTS();
			(void) put(out, BYTES_LITERAL(","));
			if (is_map && !(read_string(decoder, AVRO_STRING, out) && put(out, BYTES_LITERAL(":"))))
				return false;
			if (!read_value(decoder, type->parts->type, depth, out))
				return false;
		}
	}
	return false;
}

static bool
read_value(Decoder *decoder, const AvroType *type, int depth, StringInfo out)
{
	int64 branch;

	if (unlikely(--decoder->values_left < 0 || ++depth > DEEPEST_NESTING ||
				 (out != NULL && out->len > LARGEST_OUTPUT)))
		return false;
	switch (type->kind)
	{
		case AVRO_NULL:
			return put(out, BYTES_LITERAL("null"));
		case AVRO_BOOLEAN:
			return decoder->next < decoder->end && *decoder->next <= 1 &&
				   put(out, *decoder->next++ ? BYTES_LITERAL("true") : BYTES_LITERAL("false"));
		case AVRO_INT:
		case AVRO_LONG:
			return read_integer(decoder, type->kind, out);
		case AVRO_FLOAT:
		case AVRO_DOUBLE:
			return read_float(decoder, type->kind == AVRO_FLOAT ? sizeof(float) : sizeof(double),
							  out);
		case AVRO_BYTES:
		case AVRO_STRING:
			return read_string(decoder, type->kind, out);
		case AVRO_ARRAY:
		case AVRO_MAP:
			return read_collection(decoder, type, depth, out);
		case AVRO_RECORD:
			return read_record(decoder, type, depth, out);
		case AVRO_UNION:
			return read_long(decoder, &branch) && branch >= 0 && branch < type->part_count &&
				   read_value(decoder, type->parts[branch].type, depth, out);
	}
	return false;
}

AvroReader *
avro_reader_create(const LogicalSchema *model)
{
	AvroReader *reader = palloc0(sizeof(AvroReader));

	reader->context = CurrentMemoryContext;
	reader->names = model != NULL ? field_names(model) : NIL;
	initStringInfo(&reader->json);
	return reader;
}

AvroReader *
avro_reader_create_whole(const LogicalSchema *model)
{
	AvroReader *reader = avro_reader_create(model);

	reader->is_whole = true;
	return reader;
}

int32
avro_schema_id(Bytes bytes)
{
	uint32 id;

	if (bytes.length < WIRE_PREFIX_SIZE || bytes.data[0] != '\0')
		return -1;
	memcpy(&id, bytes.data + WIRE_PREFIX_SIZE - sizeof(id), sizeof(id));
	return Max((int32) pg_ntoh32(id), -1);
}

Bytes
avro_reader_read(AvroReader *reader, Bytes bytes, const RecordSchema *schema)
{
	int32 id = avro_schema_id(bytes);
	const AvroType *type;
	Decoder decoder;

	if (id < 0)
		return BYTES_NULL;
	type = schema ? type_with_definition(reader, schema->definition) : type_with_id(reader, id);
	decoder = (Decoder){(const uint8 *) bytes.data + WIRE_PREFIX_SIZE,
						(const uint8 *) bytes.data + bytes.length,
						(int64) bytes.length * VALUES_PER_BYTE};

	/* Bytes that stand alone have no length. */
	if (type != NULL && type->kind == AVRO_BYTES)
	{
		json_write_base64(buffer_reuse(&reader->json), decoder.next, decoder.end - decoder.next);
		return (Bytes){reader->json.data, reader->json.len};
	}
	if (type == NULL || !read_value(&decoder, type, 0, buffer_reuse(&reader->json)) ||
		decoder.next != decoder.end)
		return BYTES_NULL;
	return (Bytes){reader->json.data, reader->json.len};
}

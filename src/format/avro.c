/*
 * avro.c
 *		The format "avro": Avro's binary encoding in Confluent's wire format.
 *
 * The JSON that our encoders have written is transcoded, so that each type and mode has one writer
 * whatever the format. Nothing is lost on the way: integers are exact, and a float has the digits
 * that read back as the same bits.
 *
 * The transcoder reads only our own JSON, which has no white space and has its members in the
 * schema's order. It checks both all the same, because Avro has no redundancy, and a consumer would
 * not notice a value in the wrong field.
 *
 * Each key and value starts with room for its schema's id, which the publisher fills in.
 */
#include "postgres.h"

#include "common/base64.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "encode/json_reader.h"
#include "format/avro_schema.h"
#include "format/format.h"

#define LONGEST_VARINT 10
#define NO_BRANCH (-1)

/* What the transcoder needs to know of a schema. It keeps no pointer into the schema itself. */
typedef struct AvroPlan
{
	SchemaType type;
	int null_branch; /* of its union, or NO_BRANCH if it is required */
	bool is_avro_map;
	Bytes name;	 /* if it is a field */
	Bytes label; /* "name": */
	int child_count;
	struct AvroPlan *children; /* the fields, the element, or the key and the value */
} AvroPlan;

/* The keys, or the values, of one topic. */
typedef struct AvroSubject
{
	AvroPlan plan;
	RecordSchema schema;
} AvroSubject;

typedef struct Transcoder
{
	const char *next;
	const char *end;
	StringInfo out;
} Transcoder;

static void copy_value(Transcoder *transcoder, const AvroPlan *plan);

static inline void
require(bool fits)
{
	if (unlikely(!fits))
		elog(ERROR, "a value does not fit its Avro schema");
}

/* Consumes the next character if it is c. The NUL after the text matches nothing. */
static inline bool
take(Transcoder *transcoder, char c)
{
	if (*transcoder->next != c)
		return false;
	transcoder->next++;
	return true;
}

static inline bool
take_word(Transcoder *transcoder, const char *word, int length)
{
	if (transcoder->end - transcoder->next < length || memcmp(transcoder->next, word, length) != 0)
		return false;
	transcoder->next += length;
	return true;
}

#define take_literal(transcoder, word) take_word(transcoder, "" word, sizeof(word) - 1)

/* Writes a number in zigzag form, seven bits to a byte from the lowest. Returns the end. */
static inline char *
put_varint(char *dest, int64 number)
{
	uint64 bits = number < 0 ? ~((uint64) number << 1) : (uint64) number << 1;

	for (; bits >= 0x80; bits >>= 7)
		*dest++ = (char) (bits | 0x80);
	*dest++ = (char) bits;
	return dest;
}

static inline void
write_long(StringInfo out, int64 number)
{
	json_advance(out, put_varint(json_reserve(out, LONGEST_VARINT), number));
}

/*
 * A count precedes what it counts, but is known only afterwards. Most counts take one byte, so that
 * much is left, and fill_in_count() moves the rest if it needs more. Returns where the rest starts.
 */
static inline int
leave_room_for_count(StringInfo out)
{
	json_write_char(out, '\0');
	return out->len;
}

static inline void
fill_in_count(StringInfo out, int start, int count)
{
	char varint[LONGEST_VARINT];
	int extra = (int) (put_varint(varint, count) - varint) - 1;

	if (extra > 0)
	{
		char *end = json_reserve(out, extra);

		memmove(out->data + start + extra, out->data + start, out->len - start);
		json_advance(out, end + extra);
	}
	memcpy(out->data + start - 1, varint, extra + 1);
}

static void
copy_integer(Transcoder *transcoder, SchemaType type)
{
	bool negative = take(transcoder, '-');
	const char *digit = transcoder->next;
	uint64 limit = (uint64) (type == SCHEMA_INT64 ? PG_INT64_MAX : PG_INT32_MAX) + negative;
	uint64 magnitude = 0;

	for (; *digit >= '0' && *digit <= '9'; digit++)
		magnitude = magnitude * 10 + (*digit - '0');
	require(digit > transcoder->next && digit - transcoder->next < MAXINT8LEN &&
			magnitude <= limit);
	transcoder->next = digit;
	write_long(transcoder->out, (int64) (negative ? 0 - magnitude : magnitude));
}

static void
write_little_endian(StringInfo out, uint64 bits, int size)
{
	char *dest = json_reserve(out, size);

	for (int i = 0; i < size; i++, bits >>= BITS_PER_BYTE)
		*dest++ = (char) bits;
	json_advance(out, dest);
}

/* NaN and the infinities are quoted, in words that strtod() knows. */
static void
copy_float(Transcoder *transcoder, SchemaType type)
{
	bool quoted = take(transcoder, '"');
	char *end;

	if (type == SCHEMA_FLOAT32)
	{
		float number = strtof(transcoder->next, &end);
		uint32 bits;

		memcpy(&bits, &number, sizeof(bits));
		write_little_endian(transcoder->out, bits, sizeof(bits));
	}
	else
	{
		double number = strtod(transcoder->next, &end);
		uint64 bits;

		memcpy(&bits, &number, sizeof(bits));
		write_little_endian(transcoder->out, bits, sizeof(bits));
	}
	require(end > transcoder->next);
	transcoder->next = end;
	require(!quoted || take(transcoder, '"'));
}

/* Copies a string's characters. The opening quote has been consumed. */
static void
copy_characters(Transcoder *transcoder)
{
	StringInfo out = transcoder->out;

	for (;;)
	{
		int plain = (int) strcspn(transcoder->next, "\"\\");
		char *dest;

		json_write_raw(out, transcoder->next, plain);
		transcoder->next += plain;
		if (take(transcoder, '"'))
			return;
		require(take(transcoder, '\\'));
		dest = json_reserve(out, MAX_MULTIBYTE_CHAR_LEN);
		transcoder->next = json_decode_escape(transcoder->next, transcoder->end, &dest);
		if (transcoder->next == NULL)
		{
			elog(ERROR, "a value has a malformed escape");
			pg_unreachable();
		}
		json_advance(out, dest);
		CHECK_FOR_INTERRUPTS();
	}
}

static void
copy_base64(Transcoder *transcoder)
{
	int length = (int) strcspn(transcoder->next, "\"");
	char *dest = json_reserve(transcoder->out, length);
	int decoded = pg_b64_decode(transcoder->next, length, (void *) dest, length);

	transcoder->next += length;
	require(decoded >= 0 && take(transcoder, '"'));
	json_advance(transcoder->out, dest + decoded);
}

static void
copy_string(Transcoder *transcoder, SchemaType type)
{
	int start = leave_room_for_count(transcoder->out);

	require(take(transcoder, '"'));
	if (type == SCHEMA_BYTES)
		copy_base64(transcoder);
	else
		copy_characters(transcoder);
	fill_in_count(transcoder->out, start, transcoder->out->len - start);
}

/*
 * Consumes a member's name, which must be the field's. One that json_escape_astral() has respelled
 * is decoded past the output's end.
 */
static inline void
skip_label(Transcoder *transcoder, const AvroPlan *field)
{
	StringInfo out = transcoder->out;
	int start = out->len;

	if (likely(take_word(transcoder, field->label.data, field->label.length)))
		return;
	require(take(transcoder, '"'));
	copy_characters(transcoder);
	require(bytes_equal((Bytes){out->data + start, out->len - start}, field->name) &&
			take(transcoder, ':'));
	out->len = start;
}

static void
copy_struct(Transcoder *transcoder, const AvroPlan *plan)
{
	check_stack_depth();
	require(take(transcoder, '{'));
	for (int i = 0; i < plan->child_count; i++)
	{
		require(i == 0 || take(transcoder, ','));
		skip_label(transcoder, &plan->children[i]);
		copy_value(transcoder, &plan->children[i]);
	}
	require(take(transcoder, '}'));
}

/* In JSON an entry is a member, or a pair in brackets. Avro has the same bytes for both. */
static void
copy_map_entry(Transcoder *transcoder, const AvroPlan *map)
{
	require(map->is_avro_map || take(transcoder, '['));
	copy_value(transcoder, &map->children[0]);
	require(take(transcoder, map->is_avro_map ? ':' : ','));
	copy_value(transcoder, &map->children[1]);
	require(map->is_avro_map || take(transcoder, ']'));
}

/* Writes all the items as one block, and then the empty block that ends every collection. */
static void
copy_collection(Transcoder *transcoder, const AvroPlan *plan)
{
	int start = leave_room_for_count(transcoder->out);
	int count = 0;

	check_stack_depth();
	require(take(transcoder, plan->is_avro_map ? '{' : '['));
	for (; !take(transcoder, plan->is_avro_map ? '}' : ']'); count++)
	{
		require(count == 0 || take(transcoder, ','));
		if (plan->type == SCHEMA_MAP)
			copy_map_entry(transcoder, plan);
		else
			copy_value(transcoder, &plan->children[0]);
		CHECK_FOR_INTERRUPTS();
	}
	fill_in_count(transcoder->out, start, count);
	if (count > 0)
		write_long(transcoder->out, 0);
}

static void
copy_boolean(Transcoder *transcoder)
{
	bool value = take_literal(transcoder, "true");

	require(value || take_literal(transcoder, "false"));
	json_write_char(transcoder->out, (char) value);
}

static void
copy_value(Transcoder *transcoder, const AvroPlan *plan)
{
	if (plan->null_branch != NO_BRANCH)
	{
		bool is_null = take_literal(transcoder, "null");

		write_long(transcoder->out, is_null ? plan->null_branch : 1 - plan->null_branch);
		if (is_null)
			return;
	}
	switch (plan->type)
	{
		case SCHEMA_BOOLEAN:
			copy_boolean(transcoder);
			break;
		case SCHEMA_INT16:
		case SCHEMA_INT32:
		case SCHEMA_INT64:
			copy_integer(transcoder, plan->type);
			break;
		case SCHEMA_FLOAT32:
		case SCHEMA_FLOAT64:
			copy_float(transcoder, plan->type);
			break;
		case SCHEMA_STRING:
		case SCHEMA_BYTES:
			copy_string(transcoder, plan->type);
			break;
		case SCHEMA_ARRAY:
		case SCHEMA_MAP:
			copy_collection(transcoder, plan);
			break;
		case SCHEMA_STRUCT:
			copy_struct(transcoder, plan);
			break;
	}
}

/* Returns the bytes of a key or a value, which are in the buffer. */
static Bytes
transcode(const AvroSubject *subject, Bytes json, StringInfo buffer)
{
	static const char without_id[WIRE_PREFIX_SIZE] = {0};
	Transcoder transcoder = {json.data, json.data + json.length, buffer_reuse(buffer)};

	Assert(*transcoder.end == '\0');
	json_write_raw(buffer, without_id, sizeof(without_id));

	/* Confluent's serializer writes bytes that stand alone without their length. */
	if (subject->plan.type == SCHEMA_BYTES && subject->plan.null_branch == NO_BRANCH &&
		take(&transcoder, '"'))
		copy_base64(&transcoder);
	else
		copy_value(&transcoder, &subject->plan);
	require(transcoder.next == transcoder.end);
	return (Bytes){buffer->data, buffer->len};
}

static void
avro_convert_key(void *state, StringInfo buffer, Record *record)
{
	AvroSubject *subject = state;

	if (bytes_equal(record->key, BYTES_LITERAL("null")))
	{
		record->key = BYTES_NULL;
		return;
	}
	record->key = transcode(subject, record->key, buffer);
	record->key_form = FORM_BINARY;
	record->key_schema = &subject->schema;
}

static void
avro_convert(void *state, const EventStamp *stamp, StringInfo buffer, Record *record)
{
	AvroSubject *subject = state;

	if (record->value.data == NULL)
		return;
	record->value = transcode(subject, record->value, buffer);
	record->value_form = FORM_BINARY;
	record->value_schema = &subject->schema;
}

static void
fill_plan(AvroPlan *plan, const LogicalSchema *schema)
{
	ListCell *cell;

	check_stack_depth();
	plan->type = schema->type;
	plan->null_branch = schema->optional ? avro_has_default(schema) : NO_BRANCH;
	plan->is_avro_map = avro_is_map(schema);
	plan->child_count =
		list_length(schema->fields) + (schema->keys != NULL) + (schema->items != NULL);
	if (plan->child_count > 0)
		plan->children = palloc0(plan->child_count * sizeof(AvroPlan));
	if (schema->keys != NULL)
		fill_plan(&plan->children[0], schema->keys);
	if (schema->items != NULL)
		fill_plan(&plan->children[plan->child_count - 1], schema->items);
	foreach (cell, schema->fields)
	{
		const SchemaField *field = lfirst(cell);
		AvroPlan *child = &plan->children[foreach_current_index(cell)];
		Bytes with_comma = json_member_label(field->name);

		fill_plan(child, field->schema);
		child->name = bytes_of(pstrdup(field->name));
		child->label = (Bytes){with_comma.data + 1, with_comma.length - 1};
	}
}

/* Returns the name under which a schema is registered. The suffix is "key" or "value". */
static const char *
subject_name(const FormatInput *input, const LogicalSchema *schema, const char *suffix)
{
	const RegistryOptions *registry = &input->options->registry;
	SubjectStrategy strategy = registry->subject_strategy;

	if (schema == input->key && registry->key_subject_strategy != SUBJECT_AUTO)
		strategy = registry->key_subject_strategy;

	/* Under one subject, a registry would take each table for a bad new version of another. */
	if (strategy == SUBJECT_AUTO)
		strategy = input->topic_is_mixed ? SUBJECT_TOPIC_RECORD : SUBJECT_TOPIC;

	/* A plain key has no record's name. */
	if (schema->type != SCHEMA_STRUCT)
		strategy = SUBJECT_TOPIC;
	if (strategy == SUBJECT_RECORD)
		return avro_record_name(schema);
	return psprintf("%s-%s", input->topic->name,
					strategy == SUBJECT_TOPIC ? suffix : avro_record_name(schema));
}

static AvroSubject *
create_subject(const FormatInput *input, const LogicalSchema *schema, const char *suffix)
{
	AvroSubject *subject = palloc0(sizeof(AvroSubject));

	/* Writing a schema leaves garbage, which must not stay for as long as the table does. */
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc Avro", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller_context = MemoryContextSwitchTo(scratch);
	const char *name = subject_name(input, schema, suffix);
	StringInfoData text;

	initStringInfo(&text);
	appendBinaryStringInfo(&text, name, (int) strlen(name) + 1);
	avro_write_schema(schema, &text);
	MemoryContextSwitchTo(caller_context);
	subject->schema.definition = (Bytes){memcpy(palloc(text.len), text.data, text.len), text.len};
	MemoryContextDelete(scratch);

	fill_plan(&subject->plan, schema);
	if (!avro_starts_with_union(schema))
		subject->plan.null_branch = NO_BRANCH;
	return subject;
}

static void
avro_prepare_key(RecordFormat *format, const FormatInput *input)
{
	AvroSubject *subject = create_subject(input, input->key, "key");

	format->key_state = subject;
	format->key_schema = &subject->schema;
}

static void
avro_prepare(RecordFormat *format, const FormatInput *input)
{
	format->state = create_subject(input, input->value, "value");
}

const KeyRoutine avro_key_routine = {avro_prepare_key, avro_convert_key};

const FormatRoutine avro_routine = {
	.name = "avro",
	.needs_schema = true,
	.keys = KEYS_AVRO,
	.prepare = avro_prepare,
	.convert = avro_convert,
};

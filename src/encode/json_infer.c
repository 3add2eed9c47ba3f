/*
 * json_infer.c
 *		Infers a payload's schema as Debezium's outbox router does, and writes the payload to fit.
 *
 * There are three passes over the tree. absorb() merges the values at each path, such as the
 * members "sku" of all the objects in an array, into one Shape. describe() turns the shapes into a
 * schema. write_value() then writes each object with all the members of its shape, in the shape's
 * order.
 *
 * Debezium merges only the outermost of nested objects, and loses members of the others.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/rbtree.h"
#include "miscadmin.h"

#include "encode/json_infer.h"
#include "encode/json_reader.h"
#include "encode/numbers.h"

/*
 * Absent members are written as nulls, and the names of schemas repeat their parents', so both can
 * grow with the square of the text. Past this much growth the value is treated as having no schema.
 */
#define GROWTH_FACTOR 16
#define GROWTH_ALLOWANCE (1024 * 1024)

/* A hash of the schema that a value would have on its own. */
typedef uint64 Signature;
#define NO_SCHEMA 0

/* What all the values at one path have in common. */
typedef struct Shape
{
	RBTNode tree_node; /* in its parent's members_by_name */
	const char *name;
	int index; /* in its parent's members */

	bool has_type; /* false while only nulls have been seen */
	SchemaType type;
	struct Shape *items; /* NULL while only empty arrays have been seen */
	List *members;
	RBTree *members_by_name;
	bool has_nulls;
	bool is_merged; /* from objects in one array that have different schemas */
	bool dropped;	/* the options leave it out of its object */
} Shape;

typedef struct Inference
{
	const OutboxOptions *options;
	bool like_debezium;
	int64 room_to_grow;
	bool failed;
	StringInfo out;
} Inference;

static int
compare_members(const RBTNode *a, const RBTNode *b, void *argument)
{
	return strcmp(((const Shape *) a)->name, ((const Shape *) b)->name);
}

static void
keep_existing_member(RBTNode *existing, const RBTNode *added, void *argument)
{
}

static RBTNode *
allocate_member(void *argument)
{
	return palloc(sizeof(Shape));
}

static Shape *
find_or_add_member(Shape *object, const char *name)
{
	Shape wanted = {.name = name, .index = list_length(object->members)};
	Shape *member;
	bool is_new;

	if (object->members_by_name == NULL)
		object->members_by_name = rbt_create(sizeof(Shape), compare_members, keep_existing_member,
											 allocate_member, NULL, NULL);
	member = (Shape *) rbt_insert(object->members_by_name, &wanted.tree_node, &is_new);
	if (is_new)
		object->members = lappend(object->members, member);
	return member;
}

/* Counts bytes that the text does not account for, and fails the inference if they are too many. */
static void
grow(Inference *inference, size_t bytes)
{
	inference->room_to_grow -= (int64) bytes;
	inference->failed |= inference->room_to_grow < 0;
}

/* An integer beyond 64 bits is a float to us. Debezium cannot expand a payload that has one. */
static SchemaType
type_of_number(Inference *inference, Bytes text)
{
	char *end;
	int64 number;

	errno = 0;
	number = strtoi64(text.data, &end, 10);
	if (end != text.data + text.length)
		return SCHEMA_FLOAT64;
	if (errno == 0)
		return number == (int32) number ? SCHEMA_INT32 : SCHEMA_INT64;
	inference->failed |= inference->like_debezium;
	return SCHEMA_FLOAT64;
}

static SchemaType
type_of(Inference *inference, const JsonNode *node)
{
	switch (node->kind)
	{
		case JSON_KIND_BOOLEAN:
			return SCHEMA_BOOLEAN;
		case JSON_KIND_NUMBER:
			return type_of_number(inference, node->text);
		case JSON_KIND_ARRAY:
			return SCHEMA_ARRAY;
		case JSON_KIND_OBJECT:
			return SCHEMA_STRUCT;
		default:
			return SCHEMA_STRING;
	}
}

/* Widens a shape of numbers to hold the type. Any other mix of types has no schema. */
static void
merge_type(Inference *inference, Shape *shape, SchemaType type)
{
	/* To Debezium, even numbers of different widths are a mix. */
	if (shape->has_type && shape->type != type)
	{
		inference->failed |= inference->like_debezium || !schema_type_is_number(type) ||
							 !schema_type_is_number(shape->type);
		type = Max(type, shape->type);
	}
	shape->has_type = true;
	shape->type = type;
}

static Signature
signature_of_type(SchemaType type)
{
	return hash_bytes_uint32_extended(type, 0);
}

static Signature absorb(Inference *inference, Shape *shape, const JsonNode *node);

static Signature
absorb_elements(Inference *inference, Shape *array, List *elements)
{
	Signature first = NO_SCHEMA;
	ListCell *cell;

	if (elements == NIL && inference->options->empty_array_behavior == PAYLOAD_IGNORE)
		return NO_SCHEMA;
	if (elements != NIL && array->items == NULL)
		array->items = palloc0(sizeof(Shape));
	foreach (cell, elements)
	{
		const JsonNode *element = lfirst(cell);
		Signature signature = absorb(inference, array->items, element);

		if (first == NO_SCHEMA && element->kind != JSON_KIND_NULL)
			first = signature;
		array->items->is_merged |= element->kind == JSON_KIND_OBJECT && signature != first;
	}
	return hash_combine64(signature_of_type(SCHEMA_ARRAY),
						  elements != NIL ? first : signature_of_type(SCHEMA_STRING));
}

static Signature
absorb_members(Inference *inference, Shape *object, List *members)
{
	Signature whole = signature_of_type(SCHEMA_STRUCT);
	ListCell *cell;

	foreach (cell, members)
	{
		const JsonNode *member = lfirst(cell);
		Signature signature = absorb(inference, find_or_add_member(object, member->name), member);

		if (signature != NO_SCHEMA)
			whole =
				hash_combine64(whole, hash_bytes_extended((const unsigned char *) member->name,
														  (int) strlen(member->name), signature));
	}
	return whole;
}

/* Makes the shape cover the value too. Returns the signature of the value alone. */
static Signature
absorb(Inference *inference, Shape *shape, const JsonNode *node)
{
	SchemaType type;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (node->kind == JSON_KIND_NULL)
	{
		shape->has_nulls = true;
		return inference->options->null_behavior == PAYLOAD_KEEP ? signature_of_type(SCHEMA_BYTES)
																 : NO_SCHEMA;
	}
	type = type_of(inference, node);
	merge_type(inference, shape, type);
	if (type == SCHEMA_ARRAY)
		return absorb_elements(inference, shape, node->children);
	if (type == SCHEMA_STRUCT)
		return absorb_members(inference, shape, node->children);
	return signature_of_type(type);
}

static LogicalSchema *describe(Inference *inference, Shape *shape, const char *name);

static LogicalSchema *
describe_array(Inference *inference, const Shape *shape, const char *name)
{
	LogicalSchema *array = schema_create(SCHEMA_ARRAY, SCHEMA_OPTIONAL);

	if (shape->items == NULL)
	{
		array->items = schema_create(SCHEMA_STRING, SCHEMA_OPTIONAL);
		return inference->options->empty_array_behavior == PAYLOAD_KEEP ? array : NULL;
	}

	/* Debezium's names start afresh inside an array of arrays. An element cannot be dropped. */
	array->items =
		describe(inference, shape->items, shape->items->type == SCHEMA_STRUCT ? name : NULL);
	inference->failed |= array->items == NULL;
	return array;
}

static LogicalSchema *
describe_object(Inference *inference, const Shape *shape, const char *name)
{
	LogicalSchema *object = schema_create_named(SCHEMA_STRUCT, SCHEMA_OPTIONAL, name, 0);
	ListCell *cell;

	/* Debezium makes a merged struct required. We follow it unless one of the values is null. */
	if (inference->like_debezium && shape->is_merged && !shape->has_nulls)
		object->optional = false;

	foreach (cell, shape->members)
	{
		Shape *member = lfirst(cell);
		const char *path = member->name;
		LogicalSchema *schema;

		if (name != NULL && (member->type == SCHEMA_STRUCT || member->type == SCHEMA_ARRAY))
		{
			grow(inference, strlen(name));
			if (inference->failed)
				break;
			path = psprintf("%s.%s", name, member->name);
		}
		schema = describe(inference, member, path);
		member->dropped = schema == NULL;
		if (schema != NULL)
			schema_add_field(object, member->name, schema);
	}
	return object;
}

/* Returns the shape's schema, or NULL if the options drop it. */
static LogicalSchema *
describe(Inference *inference, Shape *shape, const char *name)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (!shape->has_type)
		return inference->options->null_behavior == PAYLOAD_KEEP
				   ? schema_create(SCHEMA_BYTES, SCHEMA_OPTIONAL)
				   : NULL;
	if (shape->type == SCHEMA_ARRAY)
		return describe_array(inference, shape, name);
	if (shape->type == SCHEMA_STRUCT)
		return describe_object(inference, shape, name);
	return schema_create(shape->type, SCHEMA_OPTIONAL);
}

static void write_value(Inference *inference, Shape *shape, const JsonNode *node);

static void
write_array(Inference *inference, const Shape *shape, const JsonNode *node)
{
	ListCell *cell;

	json_write_char(inference->out, '[');
	foreach (cell, node->children)
	{
		if (foreach_current_index(cell) > 0)
			json_write_char(inference->out, ',');
		write_value(inference, shape->items, lfirst(cell));
	}
	json_write_char(inference->out, ']');
}

/* Writes every member of the shape. If the object has several of one name, the last counts. */
static void
write_object(Inference *inference, Shape *shape, const JsonNode *node)
{
	const JsonNode **values = palloc0(list_length(shape->members) * sizeof(JsonNode *));
	StringInfo out = inference->out;
	int first = out->len + 1;
	ListCell *cell;

	foreach (cell, node->children)
		values[find_or_add_member(shape, ((JsonNode *) lfirst(cell))->name)->index] = lfirst(cell);

	json_write_char(out, '{');
	foreach (cell, shape->members)
	{
		Shape *member = lfirst(cell);

		if (values[member->index] == NULL)
			grow(inference, strlen(member->name) + sizeof(",\"\":null"));
		if (member->dropped)
			continue;
		if (out->len > first)
			json_write_char(out, ',');
		json_write_utf8(out, member->name, (int) strlen(member->name));
		json_write_char(out, ':');
		write_value(inference, member, values[member->index]);
	}
	json_write_char(out, '}');
	pfree(values);
}

/* A NULL node stands for an absent member. */
static void
write_value(Inference *inference, Shape *shape, const JsonNode *node)
{
	StringInfo out = inference->out;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (node == NULL || inference->failed)
		json_write_literal(out, "null");
	else if (node->kind == JSON_KIND_OBJECT)
		write_object(inference, shape, node);
	else if (node->kind == JSON_KIND_ARRAY)
		write_array(inference, shape, node);
	else if (node->kind == JSON_KIND_STRING)
		json_write_utf8(out, node->text.data, node->text.length);
	else if (node->kind != JSON_KIND_NUMBER || !inference->like_debezium)
		json_write_raw(out, node->text.data, node->text.length);
	else if (shape->type == SCHEMA_FLOAT64)
		number_write_java_double(out, strtod(node->text.data, NULL), TARGET_JSON);
	else
		json_write_integer(out, strtoi64(node->text.data, NULL, 10));
}

LogicalSchema *
json_infer(Bytes text, const char *name, const Options *options, StringInfo out)
{
	Inference inference = {&options->outbox, options->values.datatype_mode == DATATYPES_DEBEZIUM,
						   (int64) text.length * GROWTH_FACTOR + GROWTH_ALLOWANCE, .out = out};
	const JsonNode *root = json_tree_parse(text);
	Shape shape = {0};
	LogicalSchema *schema;
	int start = out->len;

	if (root == NULL)
		return NULL;
	(void) absorb(&inference, &shape, root);
	if (inference.failed || (schema = describe(&inference, &shape, name)) == NULL)
		return NULL;
	write_value(&inference, &shape, root);
	if (!inference.failed)
		return schema;
	out->len = start;
	out->data[start] = '\0';
	return NULL;
}

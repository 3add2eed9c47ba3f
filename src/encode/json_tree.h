/*
 * json_tree.h
 *		JSON text as a tree that keeps the order of members and the digits of numbers.
 */
#ifndef OUTBOX_CDC_ENCODE_JSON_TREE_H
#define OUTBOX_CDC_ENCODE_JSON_TREE_H

#include "nodes/pg_list.h"

#include "common/record.h"

typedef enum JsonKind
{
	JSON_KIND_NULL,
	JSON_KIND_BOOLEAN,
	JSON_KIND_NUMBER,
	JSON_KIND_STRING,
	JSON_KIND_ARRAY,
	JSON_KIND_OBJECT,
} JsonKind;

typedef struct JsonNode
{
	JsonKind kind;
	const char *name; /* if it is an object's member */
	Bytes text;		  /* a string's characters, or another scalar as it is written */
	List *children;
} JsonNode;

/*
 * From UTF-8. NULL if that is not JSON, or has an escape that C strings of UTF-8 cannot hold: half
 * a surrogate pair, or U+0000 in a name.
 */
extern JsonNode *json_tree_parse(Bytes text);

#endif

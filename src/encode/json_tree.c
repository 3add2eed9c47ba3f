/*
 * json_tree.c
 *		Builds the tree, from text that json_compact() has checked and freed of white space.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "encode/json.h"
#include "encode/json_expand.h"
#include "encode/json_tree.h"
#include "encode/size_limit.h"

#define UNICODE_ESCAPE_LENGTH 6

/* What a node counts for against the limit on size. It takes more, and writes at least two bytes.
 */
#define BYTES_PER_NODE 32

typedef struct Parser
{
	char *next;
	bool failed;
	uint64 nodes;
} Parser;

static pg_wchar
take_code_unit(Parser *parser)
{
	uint8 bytes[2];

	(void) hex_decode(parser->next + 2, 4, (char *) bytes);
	parser->next += UNICODE_ESCAPE_LENGTH;
	return bytes[0] << BITS_PER_BYTE | bytes[1];
}

static pg_wchar
take_escape(Parser *parser)
{
	static const char letters[] = "btnfr\"\\/";
	static const char characters[] = "\b\t\n\f\r\"\\/";
	pg_wchar code;

	if (parser->next[1] != 'u')
	{
		parser->next += 2;
		return (pg_wchar) characters[strchr(letters, parser->next[-1]) - letters];
	}
	code = take_code_unit(parser);
	if (is_utf16_surrogate_first(code) && parser->next[0] == '\\' && parser->next[1] == 'u')
	{
		pg_wchar second = take_code_unit(parser);

		if (is_utf16_surrogate_second(second))
			return surrogate_pair_to_codepoint(code, second);
	}
	parser->failed |= is_utf16_surrogate_first(code) || is_utf16_surrogate_second(code);
	return code;
}

/* In place, as no character is longer than its escape. The result has a terminator. */
static Bytes
take_string(Parser *parser)
{
	char *start = ++parser->next;
	char *end = start;

	while (*parser->next != '"')
	{
		if (*parser->next != '\\')
			*end++ = *parser->next++;
		else
		{
			(void) unicode_to_utf8(take_escape(parser), (unsigned char *) end);
			end += pg_encoding_mblen(PG_UTF8, end);
		}
	}
	parser->next++;
	*end = '\0';
	return (Bytes){start, (int) (end - start)};
}

static JsonNode *take_value(Parser *parser);

static void
take_children(Parser *parser, JsonNode *node)
{
	for (parser->next++; *parser->next != '}' && *parser->next != ']';)
	{
		Bytes name = BYTES_NULL;
		JsonNode *child;

		if (node->kind == JSON_KIND_OBJECT)
		{
			name = take_string(parser);
			parser->failed |= (int) strlen(name.data) != name.length;
			parser->next++;
		}
		child = take_value(parser);
		child->name = name.data;
		node->children = lappend(node->children, child);
		parser->next += *parser->next == ',';
	}
	parser->next++;
}

static JsonNode *
take_value(Parser *parser)
{
	JsonNode *node = palloc0(sizeof(JsonNode));
	char first = *parser->next;

	size_limit_check(++parser->nodes * BYTES_PER_NODE);
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (first == '{' || first == '[')
	{
		node->kind = first == '{' ? JSON_KIND_OBJECT : JSON_KIND_ARRAY;
		take_children(parser, node);
	}
	else if (first == '"')
	{
		node->kind = JSON_KIND_STRING;
		node->text = take_string(parser);
	}
	else
	{
		node->kind = first == 'n'					? JSON_KIND_NULL
					 : first == 't' || first == 'f' ? JSON_KIND_BOOLEAN
													: JSON_KIND_NUMBER;
		node->text = (Bytes){parser->next, (int) strcspn(parser->next, ",]}")};
		parser->next += node->text.length;
	}
	return node;
}

JsonNode *
json_tree_parse(Bytes text)
{
	StringInfoData compact;
	Parser parser;
	JsonNode *root;

	initStringInfo(&compact);
	if (!json_compact(text, &compact))
		return NULL;
	parser = (Parser){compact.data};
	root = take_value(&parser);
	return parser.failed ? NULL : root;
}

/*
 * json_reader.c
 *		Reads the JSON in outbox events, and undoes JSON's escapes.
 *
 * The server's parser checks the text first. Its lexer then goes over the text a second time, so
 * the code here can rely on the order of the tokens, and has their exact spelling. That keeps the
 * order of members and the digits of numbers, which a trip through jsonb would not do.
 *
 * The lexer is never asked to decode escapes. It would refuse \u0000, and would convert the others
 * to the database's encoding, failing on a character that this lacks.
 */
#include "postgres.h"

#include "common/jsonapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "compat.h"
#include "encode/json_reader.h"
#include "encode/json_writer.h"
#include "encode/size_limit.h"

/* The parser recurses, and would raise an error at a depth that depends on max_stack_depth. */
#define DEEPEST_NESTING 1000

/* What a node counts for against the limit on size. It takes more, and writes two bytes or more. */
#define BYTES_PER_NODE 32

typedef struct TreeBuilder
{
	JsonLexContext *lexer; /* over a copy of the text, in which strings are decoded */
	bool failed;
	uint64 nodes;
} TreeBuilder;

/* Reads the "uXXXX" of an escape. Returns its end, or NULL. */
static const char *
read_code_unit(const char *escape, const char *end, pg_wchar *code)
{
	uint8 bytes[2];

	if (end - escape < 5 || *escape != 'u')
		return NULL;
	for (int i = 1; i < 5; i++)
		if (!isxdigit((unsigned char) escape[i]))
			return NULL;
	(void) hex_decode(escape + 1, 4, (char *) bytes);
	*code = bytes[0] << BITS_PER_BYTE | bytes[1];
	return escape + 5;
}

const char *
json_decode_escape(const char *escape, const char *end, char **dest)
{
	static const char letters[] = "btnfr\"\\/";
	static const char characters[] = "\b\t\n\f\r\"\\/";
	const char *letter = memchr(letters, *escape, sizeof(letters) - 1);
	const char *next;
	pg_wchar code;
	pg_wchar low;

	if (letter != NULL)
	{
		*(*dest)++ = characters[letter - letters];
		return escape + 1;
	}
	if ((next = read_code_unit(escape, end, &code)) == NULL || is_utf16_surrogate_second(code))
		return NULL;
	if (is_utf16_surrogate_first(code))
	{
		if (next == end || *next != '\\' || (next = read_code_unit(next + 1, end, &low)) == NULL ||
			!is_utf16_surrogate_second(low))
			return NULL;
		code = surrogate_pair_to_codepoint(code, low);
	}
	*dest += pg_utf_mblen(unicode_to_utf8(code, (unsigned char *) *dest));
	return next;
}

/*
 * Decodes text in place and terminates it. Returns its new end, or NULL if an escape is bad. With
 * keep_quoting, quotes and backslashes stay escaped.
 */
static char *
decode_in_place(char *dest, const char *next, const char *end, bool keep_quoting)
{
	while (next < end)
	{
		if (*next != '\\')
			*dest++ = *next++;
		else
		{
			if (keep_quoting && (next[1] == '"' || next[1] == '\\'))
				*dest++ = '\\';
			if ((next = json_decode_escape(next + 1, end, &dest)) == NULL)
				return NULL;
		}
	}
	*dest = '\0';
	return dest;
}

void
json_to_header_text(StringInfo out, int start)
{
	char *text = out->data + start;
	bool lone_string = *text == '"';
	char *end =
		decode_in_place(text, text + lone_string, out->data + out->len - lone_string, !lone_string);

	if (end == NULL)
		elog(ERROR, "malformed escape in the JSON of a header");
	out->len = end - out->data;
}

/* The parser's action at the start of an object or an array. */
static COMPAT_JSON_ACTION_RESULT
limit_nesting(void *state)
{
	JsonLexContext *lexer = state;

	CHECK_FOR_INTERRUPTS();
	COMPAT_JSON_ACTION_RETURN(lexer, lexer->lex_level < DEEPEST_NESTING);
}

/* The encoding is checked first. That also refuses a NUL, which the lexer lets a \ escape. */
bool
json_is_valid(Bytes text)
{
	JsonLexContext *lexer = compat_make_json_lexer(text.data, text.length);
	JsonSemAction actions = {lexer, .object_start = limit_nesting, .array_start = limit_nesting};

	return pg_encoding_verifymbstr(PG_UTF8, text.data, text.length) == text.length &&
		   pg_parse_json(lexer, &actions) == JSON_SUCCESS;
}

/* Moves to the next token of text that json_is_valid() has accepted. */
static inline JsonTokenType
next_token(JsonLexContext *lexer)
{
	CHECK_FOR_INTERRUPTS();
	if (json_lex(lexer) != JSON_SUCCESS)
		elog(ERROR, "invalid token in JSON that has been checked");
	return lexer->token_type;
}

static inline Bytes
token_text(const JsonLexContext *lexer)
{
	return (Bytes){lexer->token_start, (int) (lexer->token_terminator - lexer->token_start)};
}

bool
json_is_container(Bytes text)
{
	for (int i = 0; i < text.length; i++)
		if (text.data[i] == '\0' || strchr(" \t\r\n", text.data[i]) == NULL)
			return text.data[i] == '{' || text.data[i] == '[';
	return false;
}

bool
json_expand(Bytes text, const OutboxOptions *options, StringInfo out)
{
	JsonLexContext *lexer;
	JsonTokenType token;
	int member = 0; /* where the latest member starts in the output, with its comma */
	int value = 0;	/* where its value starts */

	if (!json_is_container(text) || !json_is_valid(text))
		return false;

	lexer = compat_make_json_lexer(text.data, text.length);
	while ((token = next_token(lexer)) != JSON_TOKEN_END)
	{
		/* A comma is not needed if all the members before it have been dropped. */
		if (token == JSON_TOKEN_COMMA)
		{
			member = out->len;
			if (out->data[out->len - 1] == '{')
				continue;
		}
		json_write_bytes(out, token_text(lexer));

		if (token == JSON_TOKEN_OBJECT_START)
			member = out->len;
		else if (token == JSON_TOKEN_COLON)
			value = out->len;
		else if (value > member &&
				 ((token == JSON_TOKEN_NULL && options->null_behavior == PAYLOAD_IGNORE &&
				   strcmp(out->data + value, "null") == 0) ||
				  (token == JSON_TOKEN_ARRAY_END &&
				   options->empty_array_behavior == PAYLOAD_IGNORE &&
				   strcmp(out->data + value, "[]") == 0)))
		{
			out->data[out->len = member] = '\0';
			value = 0;
		}
	}
	return true;
}

/* Returns the characters of the current token, which is a string, followed by a NUL. */
static Bytes
take_string(TreeBuilder *builder)
{
	Bytes token = token_text(builder->lexer);
	char *start = unconstify(char *, token.data) + 1;
	char *end = decode_in_place(start, start, token.data + token.length - 1, false);

	builder->failed |= end == NULL;
	return end != NULL ? (Bytes){start, (int) (end - start)} : BYTES_LITERAL("");
}

static JsonNode *take_value(TreeBuilder *builder);

/* Reads an object's members or an array's elements, and stops at its closing token. */
static void
take_children(TreeBuilder *builder, JsonNode *node)
{
	JsonTokenType token;

	check_stack_depth();
	while ((token = next_token(builder->lexer)) != JSON_TOKEN_OBJECT_END &&
		   token != JSON_TOKEN_ARRAY_END)
	{
		Bytes name = BYTES_NULL;
		JsonNode *child;

		if (token == JSON_TOKEN_COMMA)
			continue;
		if (node->kind == JSON_KIND_OBJECT)
		{
			name = take_string(builder);
			builder->failed |= (int) strlen(name.data) != name.length;
			(void) next_token(builder->lexer); /* the colon */
			(void) next_token(builder->lexer);
		}
		child = take_value(builder);
		child->name = name.data;
		node->children = lappend(node->children, child);
	}
}

/* Reads the value that starts with the current token, and stops at its last token. */
static JsonNode *
take_value(TreeBuilder *builder)
{
	static const JsonKind kinds[] = {
		[JSON_TOKEN_STRING] = JSON_KIND_STRING,		  [JSON_TOKEN_NUMBER] = JSON_KIND_NUMBER,
		[JSON_TOKEN_OBJECT_START] = JSON_KIND_OBJECT, [JSON_TOKEN_ARRAY_START] = JSON_KIND_ARRAY,
		[JSON_TOKEN_TRUE] = JSON_KIND_BOOLEAN,		  [JSON_TOKEN_FALSE] = JSON_KIND_BOOLEAN,
		[JSON_TOKEN_NULL] = JSON_KIND_NULL,
	};
	JsonNode *node = palloc0(sizeof(JsonNode));

	size_limit_check(++builder->nodes * BYTES_PER_NODE);
	node->kind = kinds[builder->lexer->token_type];
	if (node->kind == JSON_KIND_OBJECT || node->kind == JSON_KIND_ARRAY)
		take_children(builder, node);
	else
		node->text =
			node->kind == JSON_KIND_STRING ? take_string(builder) : token_text(builder->lexer);
	return node;
}

bool
json_tree_fits_limit(Bytes text)
{
	uint64 nodes = 1;

	/* Every node but the root follows one of these. */
	for (int i = 0; i < text.length; i++)
		nodes += text.data[i] == ',' || text.data[i] == '[' || text.data[i] == '{';
	return nodes * BYTES_PER_NODE <= encode_size_limit;
}

JsonNode *
json_tree_parse(Bytes text)
{
	TreeBuilder builder;
	JsonNode *root;

	if (!json_is_valid(text))
		return NULL;
	builder = (TreeBuilder){compat_make_json_lexer(pnstrdup(text.data, text.length), text.length)};
	(void) next_token(builder.lexer);
	root = take_value(&builder);
	return builder.failed ? NULL : root;
}

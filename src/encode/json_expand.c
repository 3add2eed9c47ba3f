/*
 * json_expand.c
 *		Checks JSON text and writes it compactly, perhaps without its null members and empty arrays.
 *
 * Members keep their order and numbers their digits, which a trip through jsonb would not do.
 * PostgreSQL's own parser reads only the database's encoding, and reports errors by raising them.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "encode/json.h"
#include "encode/json_expand.h"

#define DEEPEST_NESTING 1000

typedef struct Expansion
{
	const char *next;
	const char *end;
	const OutboxOptions *options;
	StringInfo out;
} Expansion;

static bool copy_value(Expansion *e, int depth);

static bool
take_one_of(Expansion *e, const char *characters)
{
	if (e->next == e->end || *e->next == '\0' || strchr(characters, *e->next) == NULL)
		return false;
	e->next++;
	return true;
}

/* Returns the next character after any white space, or NUL. */
static char
peek(Expansion *e)
{
	while (take_one_of(e, " \t\r\n"))
		;
	return (char) (e->next < e->end ? *e->next : '\0');
}

static bool
take_token(Expansion *e, const char *token)
{
	size_t length = strlen(token);

	if (peek(e) != token[0] || (size_t) (e->end - e->next) < length ||
		memcmp(e->next, token, length) != 0)
		return false;
	e->next += length;
	return true;
}

static bool
take_digits(Expansion *e)
{
	const char *start = e->next;

	while (take_one_of(e, "0123456789"))
		;
	return e->next > start;
}

static bool
take_number(Expansion *e)
{
	(void) take_one_of(e, "-");
	if (!take_one_of(e, "0") && !take_digits(e))
		return false;
	if (take_one_of(e, ".") && !take_digits(e))
		return false;
	if (!take_one_of(e, "eE"))
		return true;
	(void) take_one_of(e, "+-");
	return take_digits(e);
}

static bool
take_escape(Expansion *e)
{
	if (!take_one_of(e, "u"))
		return take_one_of(e, "\"\\/bfnrt");
	for (int i = 0; i < 4; i++)
		if (!take_one_of(e, "0123456789abcdefABCDEF"))
			return false;
	return true;
}

static bool
take_string(Expansion *e)
{
	e->next++;
	while (e->next < e->end)
	{
		unsigned char c = *e->next++;

		if (c == '"')
			return true;
		if (c < ' ' || (c == '\\' && !take_escape(e)))
			return false;
	}
	return false;
}

static bool
copy_scalar(Expansion *e)
{
	char first = peek(e);
	const char *start = e->next;
	bool valid = first == '"' ? take_string(e)
							  : take_token(e, "true") || take_token(e, "false") ||
									take_token(e, "null") || take_number(e);

	json_write_raw(e->out, start, (int) (e->next - start));
	return valid;
}

static bool
is_dropped(const Expansion *e, const char *value)
{
	return (e->options->null_behavior == PAYLOAD_IGNORE && strcmp(value, "null") == 0) ||
		   (e->options->empty_array_behavior == PAYLOAD_IGNORE && strcmp(value, "[]") == 0);
}

static bool
copy_container(Expansion *e, bool is_object, int depth)
{
	const char *closer = is_object ? "}" : "]";
	StringInfo out = e->out;
	bool more;
	int first;

	json_write_char(out, *e->next++);
	first = out->len;
	for (more = peek(e) != closer[0]; more; more = take_token(e, ","))
	{
		int element = out->len;
		int value;

		if (element > first)
			json_write_char(out, ',');
		if (is_object)
		{
			if (peek(e) != '"' || !copy_scalar(e) || !take_token(e, ":"))
				return false;
			json_write_char(out, ':');
		}
		value = out->len;
		if (!copy_value(e, depth + 1))
			return false;
		if (is_object && is_dropped(e, out->data + value))
			json_advance(out, out->data + (out->len = element));
	}
	json_write_char(out, closer[0]);
	return take_token(e, closer);
}

static bool
copy_value(Expansion *e, int depth)
{
	char first = peek(e);

	CHECK_FOR_INTERRUPTS();
	if (first != '{' && first != '[')
		return copy_scalar(e);
	check_stack_depth();
	return depth < DEEPEST_NESTING && copy_container(e, first == '{', depth);
}

static bool
copy_document(Bytes text, const OutboxOptions *options, StringInfo out)
{
	Expansion e = {text.data, text.data + text.length, options, out};
	int start = out->len;

	if (pg_encoding_verifymbstr(PG_UTF8, text.data, text.length) == text.length &&
		copy_value(&e, 0) && peek(&e) == '\0')
		return true;
	out->len = start;
	out->data[start] = '\0';
	return false;
}

bool
json_is_container(Bytes text)
{
	char first = peek(&(Expansion){text.data, text.data + text.length});

	return first == '{' || first == '[';
}

bool
json_expand(Bytes text, const OutboxOptions *options, StringInfo out)
{
	return json_is_container(text) && copy_document(text, options, out);
}

bool
json_compact(Bytes text, StringInfo out)
{
	static const OutboxOptions keep_all = {.null_behavior = PAYLOAD_KEEP,
										   .empty_array_behavior = PAYLOAD_KEEP};

	return copy_document(text, &keep_all, out);
}

/*
 * json_scanner.c
 *		Finds the members of a JSON object quickly, without building anything.
 *
 * A comparison reads every record of a topic, and needs only a part of each. The server's lexer
 * would take several times as long, because it classifies every token and allocates its state.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "encode/json_reader.h"
#include "encode/json_scanner.h"
#include "encode/json_writer.h"

#define EACH_BYTE(byte) (UINT64CONST(0x0101010101010101) * (byte))

static inline bool
is_space(char c)
{
	return (unsigned char) c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r');
}

static bool
fail(JsonScanner *scanner)
{
	scanner->failed = true;
	scanner->next = scanner->end;
	return false;
}

/* Passes over white space and returns the next byte, or a NUL at the end. */
static inline char
peek(JsonScanner *scanner)
{
	for (; scanner->next < scanner->end; scanner->next++)
		if (likely(!is_space(*scanner->next)))
			return *scanner->next;
	return '\0';
}

/* Returns the first quote or backslash, or the end. It tests eight bytes at a time. */
static inline const char *
find_quote_or_backslash(const char *next, const char *end)
{
#ifndef WORDS_BIGENDIAN
	for (uint64 word; end - next >= (ptrdiff_t) sizeof(word); next += sizeof(word))
	{
		uint64 found;

		/* Subtracting one sets the high bit of a zero byte, and of no ASCII byte below it. */
		memcpy(&word, next, sizeof(word));
		found =
			((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) | ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1));
		found &= ~word & EACH_BYTE(0x80);
		if (found != 0)
			return next + pg_rightmost_one_pos64(found) / BITS_PER_BYTE;
	}
#endif
	while (next < end && *next != '"' && *next != '\\')
		next++;
	return next;
}

/* Passes over the string whose opening quote is next. */
static inline bool
skip_string(JsonScanner *scanner)
{
	const char *next = scanner->next + 1;

	for (; (next = find_quote_or_backslash(next, scanner->end)) < scanner->end; next += 2)
	{
		if (*next == '"')
		{
			scanner->next = next + 1;
			return true;
		}
		if (scanner->end - next < 2)
			break;
		scanner->is_irregular |= next[1] == 'u' || next[1] == '/';
	}
	return fail(scanner);
}

static void
skip_container(JsonScanner *scanner)
{
	int depth = 0;

	while (scanner->next < scanner->end)
	{
		char c = *scanner->next;

		if (c == '"')
		{
			(void) skip_string(scanner);
			continue;
		}
		scanner->next++;
		if (c == '{' || c == '[')
			depth++;
		else if ((c == '}' || c == ']') && --depth == 0)
			return;
		else if (is_space(c))
			scanner->is_irregular = true;
	}
	(void) fail(scanner);
}

bool
json_scan_object(JsonScanner *scanner)
{
	if (peek(scanner) != '{')
		return false;
	scanner->next++;
	scanner->at_start = true;
	return true;
}

bool
json_scan_name(JsonScanner *scanner, Bytes *name)
{
	bool is_first = scanner->at_start;
	char c = peek(scanner);

	scanner->at_start = scanner->is_irregular = false;
	if (c == '}')
	{
		scanner->next++;
		return false;
	}
	if (!is_first)
	{
		if (c != ',')
			return fail(scanner);
		scanner->next++;
		c = peek(scanner);
	}
	name->data = scanner->next;
	if (c != '"' || !skip_string(scanner))
		return fail(scanner);
	name->length = (int) (scanner->next - name->data);
	if (peek(scanner) != ':')
		return fail(scanner);
	scanner->next++;
	return peek(scanner) != '\0' || fail(scanner);
}

Bytes
json_scan_value(JsonScanner *scanner)
{
	char first = peek(scanner);
	const char *start = scanner->next;
	const char *next = start;

	scanner->is_irregular = false;
	if (first == '"')
		(void) skip_string(scanner);
	else if (first == '{' || first == '[')
		skip_container(scanner);
	else
	{
		/* Every byte of a number or a word lies between these, and no delimiter but the comma. */
		while (next < scanner->end && *next >= '+' && *next <= 'z' && *next != ',')
			next++;
		scanner->next = next;
		if (next == start)
			(void) fail(scanner);
	}
	return (Bytes){start, scanner->failed ? 0 : (int) (scanner->next - start)};
}

void
json_append_plain(StringInfo out, Bytes characters)
{
	int copied = 0;

	for (int i = 0; i < characters.length; i++)
	{
		unsigned char c = characters.data[i];

		if (likely(!json_byte_needs_escape(c)))
			continue;
		appendBinaryStringInfo(out, characters.data + copied, i - copied);
		copied = i + 1;
		appendStringInfoCharMacro(out, '\\');
		if (json_escape_letter(c) != '\0')
			appendStringInfoCharMacro(out, json_escape_letter(c));
		else
			appendStringInfo(out, "u%04X", c);
	}
	appendBinaryStringInfo(out, characters.data + copied, characters.length - copied);
}

Bytes
json_plain_spelling(Bytes text, StringInfo buffer)
{
	const char *end = text.data + text.length;
	bool in_string = false;

	resetStringInfo(buffer);
	for (const char *next = text.data; next < end;)
	{
		char character[MAX_MULTIBYTE_CHAR_LEN + 1];
		char *dest = character;
		const char *after;

		if (*next == '\\' && end - next > 1 &&
			(after = json_decode_escape(next + 1, end, &dest)) != NULL)
		{
			json_append_plain(buffer, (Bytes){character, (int) (dest - character)});
			next = after;
			continue;
		}
		in_string ^= *next == '"';
		if (in_string || !is_space(*next))
			appendStringInfoCharMacro(buffer, *next);
		next++;
	}
	return (Bytes){buffer->data, buffer->len};
}

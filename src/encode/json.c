/*
 * json.c
 *		JSON strings.
 *
 * Only what JSON requires is escaped, and it is spelt as Kafka Connect's JsonConverter spells it,
 * because a key's bytes choose its partition.
 */
#include "postgres.h"

#include "common/base64.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "encode/charset.h"
#include "encode/json.h"
#include "encode/size_limit.h"

#define WORD_SIZE ((int) sizeof(uint64))
#define EVERY_BYTE(byte) (UINT64CONST(0x0101010101010101) * (byte))

#define MAX_ESCAPE_LENGTH 6

/* A multiple of three, so that only the last piece is padded. */
#define BASE64_PIECE_SIZE (3 * 8192)

void
json_enlarge(StringInfo out, int length)
{
	size_limit_check((uint64) out->len + length);
	enlargeStringInfo(out, length);
}

static inline uint64
load_word(const char *text)
{
	uint64 word;

	memcpy(&word, text, sizeof(word));
	return word;
}

/*
 * Subtracting n sets the high bit of an ASCII byte that is below n, and XOR turns "equal to c"
 * into "below 1". A borrow can mark a neighbour too, but only next to a true match.
 */
static inline bool
word_needs_escape(uint64 word)
{
	uint64 control = word - EVERY_BYTE(0x20);
	uint64 quote = (word ^ EVERY_BYTE('"')) - EVERY_BYTE(1);
	uint64 backslash = (word ^ EVERY_BYTE('\\')) - EVERY_BYTE(1);

	return ((control | quote | backslash) & ~word & EVERY_BYTE(0x80)) != 0;
}

static inline bool
word_is_plain(uint64 word)
{
	return (word & EVERY_BYTE(0x80)) == 0 && !word_needs_escape(word);
}

static inline int
plain_prefix_length(const char *text, int length)
{
	int i = 0;

	while (length - i >= WORD_SIZE && word_is_plain(load_word(text + i)))
		i += WORD_SIZE;

	/* One overlapping word covers the tail. */
	if (i > 0 && length - i < WORD_SIZE && word_is_plain(load_word(text + length - WORD_SIZE)))
		return length;

	while (i < length && !IS_HIGHBIT_SET(text[i]) && !json_byte_needs_escape(text[i]))
		i++;
	return i;
}

static inline char *
put_escaped_byte(char *dest, unsigned char c)
{
	if (!json_byte_needs_escape(c))
	{
		*dest++ = c;
		return dest;
	}

	*dest++ = '\\';
	if (json_escape_letter(c) != '\0')
	{
		*dest++ = json_escape_letter(c);
		return dest;
	}

	*dest++ = 'u';
	*dest++ = '0';
	*dest++ = '0';
	*dest++ = '0' + (c >> 4);
	*dest++ = "0123456789ABCDEF"[c & 0x0F];
	return dest;
}

/* A Utf8Sink. The pieces are small, so it can reserve for the worst case. */
static void
append_escaped(StringInfo out, const char *text, int length)
{
	const char *end = text + length;
	char *dest = json_reserve(out, length * MAX_ESCAPE_LENGTH);

	for (; end - text >= WORD_SIZE; text += WORD_SIZE)
	{
		if (word_needs_escape(load_word(text)))
		{
			for (int i = 0; i < WORD_SIZE; i++)
				dest = put_escaped_byte(dest, text[i]);
		}
		else
		{
			memcpy(dest, text, WORD_SIZE);
			dest += WORD_SIZE;
		}
	}
	while (text < end)
		dest = put_escaped_byte(dest, *text++);

	json_advance(out, dest);
}

static inline void
write_string(StringInfo out, const char *text, int length, CharsetReader *read_rest)
{
	int plain = plain_prefix_length(text, length);
	char *dest = json_reserve(out, plain + 1);

	*dest++ = '"';
	memcpy(dest, text, plain);
	json_advance(out, dest + plain);

	if (plain < length)
		read_rest(text + plain, length - plain, append_escaped, out);
	json_write_char(out, '"');
}

void
json_write_text(StringInfo out, const char *text, int length)
{
	write_string(out, text, length, charset_read_database_text);
}

void
json_write_text_unquoted(StringInfo out, const char *text, int length)
{
	charset_read_database_text(text, length, append_escaped, out);
}

int
json_plain_length(const char *text, int length)
{
	return plain_prefix_length(text, length);
}

void
json_write_utf8(StringInfo out, const char *text, int length)
{
	write_string(out, text, length, charset_read_utf8);
}

void
json_write_labeled(StringInfo out, const char *label, const char *text)
{
	if (text == NULL)
		return;
	appendStringInfoString(out, label);
	json_write_utf8(out, text, (int) strlen(text));
}

void
json_write_base64(StringInfo out, const void *bytes, int length)
{
	json_write_char(out, '"');
	for (int done = 0; done < length; done += BASE64_PIECE_SIZE)
	{
		const void *piece = (const char *) bytes + done;
		int piece_length = Min(length - done, BASE64_PIECE_SIZE);
		int room = pg_b64_enc_len(piece_length);
		char *dest = json_reserve(out, room);
		int written = pg_b64_encode(piece, piece_length, dest, room);

		if (written < 0)
			elog(ERROR, "could not encode base64");
		json_advance(out, dest + written);

		CHECK_FOR_INTERRUPTS();
	}
	json_write_char(out, '"');
}

void
json_write_integer(StringInfo out, int64 number)
{
	char *dest = json_reserve(out, MAXINT8LEN);

	json_advance(out, dest + pg_lltoa(number, dest));
}

/* In valid UTF-8, only such a character's first byte has its top four bits set. */
static const char *
find_astral(const char *text, const char *end)
{
	while (end - text >= WORD_SIZE && (load_word(text) & EVERY_BYTE(0x80)) == 0)
		text += WORD_SIZE;
	while (text < end && (unsigned char) *text < 0xF0)
		text++;
	return text;
}

void
json_escape_astral(StringInfo out, int start)
{
	int kept = find_astral(out->data + start, out->data + out->len) - out->data;
	int length = out->len - kept;
	char *copy;

	if (likely(length == 0))
		return;
	copy = memcpy(palloc(length), out->data + kept, length);
	out->len = kept;
	for (const char *next = copy; next < copy + length;)
	{
		pg_wchar code = utf8_to_unicode((const unsigned char *) next);
		const char *rest = next + pg_encoding_mblen(PG_UTF8, next);

		next = find_astral(rest, copy + length);
		appendStringInfo(out, "\\u%04X\\u%04X", HIGH_SURROGATE(code), LOW_SURROGATE(code));
		json_write_raw(out, rest, next - rest);
		CHECK_FOR_INTERRUPTS();
	}
	pfree(copy);
}

static const char *
read_code_unit(const char *escape, const char *end, pg_wchar *code)
{
	uint8 bytes[2];

	if (end - escape < 5 || *escape != 'u')
		return NULL;
	(void) hex_decode(escape + 1, 4, (char *) bytes);
	*code = bytes[0] << BITS_PER_BYTE | bytes[1];
	return escape + 5;
}

const char *
json_read_escape(const char *escape, const char *end, pg_wchar *code)
{
	static const char letters[] = "btnfr\"\\";
	static const char bytes[] = "\b\t\n\f\r\"\\";
	const char *letter = memchr(letters, *escape, sizeof(letters) - 1);
	const char *next;
	pg_wchar low;

	if (letter != NULL)
	{
		*code = (pg_wchar) bytes[letter - letters];
		return escape + 1;
	}
	next = read_code_unit(escape, end, code);
	if (next == NULL || !is_utf16_surrogate_first(*code))
		return next;
	if (*next != '\\' || (next = read_code_unit(next + 1, end, &low)) == NULL)
		return NULL;
	*code = surrogate_pair_to_codepoint(*code, low);
	return next;
}

void
json_to_header_text(StringInfo out, int start)
{
	char *dest = out->data + start;
	bool lone_string = *dest == '"';
	const char *next = dest + lone_string;
	const char *end = out->data + out->len - lone_string;

	while (next < end)
	{
		pg_wchar code;

		if (*next != '\\')
		{
			*dest++ = *next++;
			continue;
		}
		if ((next = json_read_escape(next + 1, end, &code)) == NULL)
			elog(ERROR, "malformed escape in the JSON of a header");
		if (!lone_string && (code == '"' || code == '\\'))
			*dest++ = '\\';

		/* No character is longer than its escape, so this overwrites nothing unread. */
		dest += pg_utf_mblen(unicode_to_utf8(code, (unsigned char *) dest));
	}
	*dest = '\0';
	out->len = dest - out->data;
}

/*
 * properties.c
 *		The reading of kafka.config.file.
 *
 * Any text must read the same once it has CRLF, a byte order mark, comments and stray spaces.
 */
#include "postgres.h"

#include "options/properties.h"
#include "fuzz.h"

#define START "\xEF\xBB\xBF\t"
#define LINE_END " \t\r\n# a=b\r\n\r\n "

static char *
decorate(const char *text)
{
	char *decorated = malloc(sizeof(START) + (strlen(text) + 1) * sizeof(LINE_END));
	char *end = stpcpy(decorated, START);

	for (; *text != '\0'; text++)
	{
		if (*text == '\n' || *text == '\r')
			end = stpcpy(end, LINE_END);
		else
			*end++ = *text;
	}
	memcpy(end, LINE_END, sizeof(LINE_END));
	return decorated;
}

static bool
is_trimmed(const char *text)
{
	return strpbrk(text, "\r\n") == NULL &&
		   (text[0] == '\0' || (text[0] != ' ' && text[strlen(text) - 1] != ' '));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *plain_text = strndup((const char *) data, size);
	char *decorated_text = decorate(plain_text);
	PropertiesReader plain = {plain_text};
	PropertiesReader decorated = {decorated_text};

	for (;;)
	{
		bool has_more = properties_next(&plain);
		bool decorated_has_more = properties_next(&decorated);

		assert(has_more == decorated_has_more);
		if (!has_more)
			break;
		assert(strcmp(plain.name, decorated.name) == 0 && is_trimmed(plain.name));
		assert((plain.value == NULL) == (decorated.value == NULL));
		assert(plain.value == NULL ||
			   (strcmp(plain.value, decorated.value) == 0 && is_trimmed(plain.value)));
	}
	free(plain_text);
	free(decorated_text);
	return 0;
}

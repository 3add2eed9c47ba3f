/*
 * properties.c
 *		Splits a properties file into names and values.
 *
 * Lines, comments and separators are Java's. Values are librdkafka's, with no escapes and no
 * continuation lines, so that a password is written as it is. This calls nothing in the server,
 * so that it can be fuzzed.
 */
#include "postgres.h"

#include "options/properties.h"

#define BLANKS " \t\f"
#define SEPARATORS "=:"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static char *
skip_blanks(char *text)
{
	return text + strspn(text, BLANKS);
}

/* Consumes the next line, and returns it without its ending and the blanks around it. */
static char *
take_line(PropertiesReader *reader)
{
	char *line = reader->rest;
	char *end = line + strcspn(line, "\r\n");

	reader->rest = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
	reader->line++;
	while (end > line && strchr(BLANKS, end[-1]) != NULL)
		end--;
	*end = '\0';

	/* A byte order mark is skipped on any line, because files get concatenated. */
	line = skip_blanks(line);
	while (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		line = skip_blanks(line + strlen(BYTE_ORDER_MARK));
	return line;
}

bool
properties_next(PropertiesReader *reader)
{
	while (*reader->rest != '\0')
	{
		char *line = take_line(reader);
		char *name_end = line + strcspn(line, BLANKS SEPARATORS);
		char *separator = skip_blanks(name_end);

		if (*line == '\0' || *line == '#' || *line == '!')
			continue;
		reader->name = line;
		reader->value = name_end > line && strspn(separator, SEPARATORS) > 0
							? skip_blanks(separator + 1)
							: NULL;
		*name_end = '\0';
		return true;
	}
	return false;
}

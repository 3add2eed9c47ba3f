/*
 * pattern.c
 *		Runs Java-style regular expressions on PostgreSQL's engine.
 *
 * The two agree on most syntax. Named groups are numbered here, and a leading (?i) becomes a flag.
 * Whatever else PostgreSQL lacks, or would read differently, is refused when the option is set.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "nodes/pg_list.h"
#include "regex/regex.h"
#include "utils/builtins.h"

#include "compat.h"
#include "config/pattern.h"

#define IGNORE_CASE_PREFIX "(?i)"
#define SPACE " \t\r\n"
#define GROUP_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Each of these letters after a backslash means one thing in Java and another in PostgreSQL. */
#define DIFFERING_ESCAPES "bBmMyYUv"

struct Pattern
{
	text *regex;
	int flags;
	List *group_names; /* one for each group; empty if it has none */
	const char *problem;
};

/* Returns the length of a group's opening, which is written without its name. */
static size_t
open_group(Pattern *pattern, const char *start, StringInfo out)
{
	size_t name_length =
		strncmp(start, "(?<", 3) == 0 ? strspn(start + 3, GROUP_NAME_CHARACTERS) : 0;
	bool named = name_length > 0 && start[3 + name_length] == '>';

	appendStringInfoChar(out, '(');
	if (named || start[1] != '?')
		pattern->group_names =
			lappend(pattern->group_names, named ? pnstrdup(start + 3, name_length) : "");
	return named ? name_length + 4 : 1;
}

static bool
ends_entry(const char *rest)
{
	rest += strspn(rest, SPACE);
	return *rest == ',' || *rest == '\0';
}

static Pattern *
from_java_syntax(const char *source, bool is_list, bool ignore_case)
{
	Pattern *pattern = palloc0(sizeof(Pattern));
	char closer = '\0'; /* of the [class] or {bound} that we are in */
	StringInfoData out;

	if (is_list)
		source += strspn(source, SPACE);
	if (strncmp(source, IGNORE_CASE_PREFIX, strlen(IGNORE_CASE_PREFIX)) == 0)
	{
		source += strlen(IGNORE_CASE_PREFIX);
		ignore_case = true;
	}
	initStringInfo(&out);
	appendStringInfoString(&out, "^(?:");
	for (int depth = 0; *source != '\0';)
	{
		if (source[0] == '\\' && source[1] != '\0')
		{
			if (strchr(DIFFERING_ESCAPES, source[1]) != NULL)
				pattern->problem = psprintf("The escape \\%c is not supported.", source[1]);
			appendBinaryStringInfo(&out, source, 2);
			source += 2;
		}
		else if (closer == '\0' && *source == '(')
		{
			source += open_group(pattern, source, &out);
			depth++;
		}
		else if (closer == '\0' && *source == ',' && is_list && depth == 0)
		{
			appendStringInfoChar(&out, '|');
			source += 1 + strspn(source + 1, SPACE);
		}
		else if (closer == '\0' && is_list && depth == 0 && strchr(SPACE, *source) != NULL &&
				 ends_entry(source))
			source += strspn(source, SPACE);
		else
		{
			/* One too many would close the group that makes the match cover the whole string. */
			if (closer == '\0' && *source == ')' && --depth < 0)
				pattern->problem = "Its parentheses are not balanced.";
			if (*source == closer)
				closer = '\0';
			else if (closer == '\0' && (*source == '[' || *source == '{'))
				closer = *source == '[' ? ']' : '}';
			appendStringInfoChar(&out, *source++);
		}
	}
	appendStringInfoString(&out, ")$");
	pattern->regex = cstring_to_text_with_len(out.data, out.len);
	pattern->flags = REG_ADVANCED | (ignore_case ? REG_ICASE : 0);
	pfree(out.data);
	return pattern;
}

Pattern *
pattern_create(const char *regex)
{
	return from_java_syntax(regex, false, false);
}

Pattern *
pattern_create_list(const char *list, bool ignore_case)
{
	return list ? from_java_syntax(list, true, ignore_case) : NULL;
}

const char *
pattern_check(const Pattern *pattern)
{
	int size = (int) VARSIZE_ANY_EXHDR(pattern->regex);
	pg_wchar *wide = palloc((size + 1) * sizeof(pg_wchar));
	int length = pg_mb2wchar_with_len(VARDATA_ANY(pattern->regex), wide, size);
	char problem[100];
	regex_t compiled;
	int status;

	if (pattern->problem != NULL)
		return pattern->problem;
	status = pg_regcomp(&compiled, wide, length, pattern->flags, C_COLLATION_OID);
	pfree(wide);
	if (status == REG_OKAY)
	{
		pg_regfree(&compiled);
		return NULL;
	}
	pg_regerror(status, &compiled, problem, sizeof(problem));
	return psprintf("It is not a regular expression that PostgreSQL can run: %s.", problem);
}

static bool
execute(const Pattern *pattern, const char *text, int group_count, regmatch_t *groups)
{
	return RE_compile_and_execute(pattern->regex, (char *) text, (int) strlen(text), pattern->flags,
								  C_COLLATION_OID, group_count, groups);
}

bool
pattern_matches(const Pattern *pattern, const char *text)
{
	return pattern != NULL && execute(pattern, text, 0, NULL);
}

/* Reads what follows a dollar sign. Returns the group's number, or -1 if there is no such group. */
static int
read_reference(const Pattern *pattern, const char **cursor)
{
	const char *start = *cursor;
	int count = list_length(pattern->group_names);
	size_t length = *start == '{' ? strspn(start + 1, GROUP_NAME_CHARACTERS) : 0;
	int number = 0;

	for (int i = 0; length > 0 && start[length + 1] == '}' && i < count; i++)
		if (strcmp(list_nth(pattern->group_names, i), pnstrdup(start + 1, length)) == 0)
		{
			*cursor += length + 2;
			return i + 1;
		}

	/* As in Java, digits belong to the number for as long as there is such a group. */
	while (isdigit((unsigned char) **cursor) && number * 10 + (**cursor - '0') <= count)
		number = number * 10 + (*(*cursor)++ - '0');
	return *cursor > start ? number : -1;
}

/* Returns NULL if the replacement is malformed. With no groups, they all count as empty. */
static char *
fill_in(const Pattern *pattern, const char *replacement, const char *text, const regmatch_t *groups)
{
	int size = (int) strlen(text);
	StringInfoData out;

	initStringInfo(&out);
	while (*replacement != '\0')
	{
		char c = *replacement++;
		int group;

		if (c == '\\' && *replacement != '\0')
			appendStringInfoChar(&out, *replacement++);
		else if (c != '$')
			appendStringInfoChar(&out, c);
		else if ((group = read_reference(pattern, &replacement)) < 0)
			return NULL;
		else if (groups != NULL && groups[group].rm_eo > groups[group].rm_so)
		{
			/* Positions count characters. */
			int start =
				groups[group].rm_so ? pg_mbcharcliplen(text, size, (int) groups[group].rm_so) : 0;
			int end = pg_mbcharcliplen(text, size, (int) groups[group].rm_eo);

			appendBinaryStringInfo(&out, text + start, end - start);
		}
	}
	return out.data;
}

const char *
pattern_check_replacement(const Pattern *pattern, const char *replacement)
{
	return fill_in(pattern, replacement, "", NULL) ? NULL
												   : "Each $ must be followed by the number or the "
													 "{name} of a group in the expression.";
}

char *
pattern_replace(const Pattern *pattern, const char *text, const char *replacement)
{
	int count = list_length(pattern->group_names) + 1;
	regmatch_t *groups = palloc(count * sizeof(regmatch_t));

	return execute(pattern, text, count, groups) ? fill_in(pattern, replacement, text, groups)
												 : NULL;
}

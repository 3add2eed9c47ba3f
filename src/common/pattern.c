/*
 * pattern.c
 *		Runs Java-style regular expressions on PostgreSQL's engine.
 *
 * The two agree on most syntax. Named groups are numbered here, quotations are escaped, and a
 * leading (?i) becomes a flag. Whatever else PostgreSQL lacks, or would read differently, is
 * refused when the option is set.
 *
 * A list may have thousands of entries, which is too many for one expression. So it is cut into
 * alternatives, and each gets a key and a shape. The key is the plain text that the alternative
 * starts and ends with, with KEY_ANY for a dot and KEY_GAP for whatever lies between. The shape is
 * the key with SHAPE_LETTER for each literal character. With _ for KEY_ANY and ~ for KEY_GAP:
 *
 *   alternative           key               shape
 *   public.orders         public_orders     xxxxxx_xxxxxx
 *   log[0-9]+old          log~old           xxx~xxx
 *
 * A list has few distinct shapes. To match a string, we write the key that the string would have
 * under each shape, and look that key up in the sorted alternatives. Only those found are run on
 * the engine. Most have no gap, and then finding the key is the match.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "nodes/pg_list.h"
#include "regex/regex.h"
#include "utils/builtins.h"

#include "common/pattern.h"
#include "compat.h"

#define IGNORE_CASE_PREFIX "(?i)"
#define SPECIAL_CHARACTERS ".$^*+?()[]{}|\\,-"
#define SPACE " \t\r\n"
#define GROUP_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Each of these letters after a backslash means one thing in Java and another in PostgreSQL. */
#define DIFFERING_ESCAPES "bBmMyYUv"

/* In a key, the first stands for any character, and the second for the part that is not plain. */
#define KEY_ANY '\1'
#define KEY_GAP '\2'

/* In a shape, which is otherwise a key, this stands for one character that the key spells out. */
#define SHAPE_LETTER 'x'

typedef struct Alternative
{
	char *key;
	int list_number;
	char *source; /* NULL if the key says it all */

	/* The alternatives that share a key form a run. These two are set only in its first. */
	int run_length;
	text *run_regex; /* NULL if they have no source */
} Alternative;

struct Pattern
{
	text *regex; /* NULL for lists */
	Alternative *alternatives;
	int alternative_count;
	List *shapes;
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

/* Java takes all from \Q to \E, or to the end, as itself. Returns what follows. */
static const char *
take_quotation(const char *next, StringInfo out)
{
	for (; *next != '\0' && strncmp(next, "\\E", 2) != 0; next++)
	{
		if (strchr(SPECIAL_CHARACTERS, *next) != NULL)
			appendStringInfoChar(out, '\\');
		appendStringInfoChar(out, *next);
	}
	return *next == '\0' ? next : next + 2;
}

static bool
ends_entry(const char *rest)
{
	rest += strspn(rest, SPACE);
	return *rest == ',' || *rest == '\0';
}

/*
 * Translates an expression, or a comma-separated list of them, into PostgreSQL's syntax. Returns
 * the offsets of the top-level bars in the output, at which it can be cut into alternatives. It
 * returns none if a character class is of a kind whose end we might have misjudged. Unless "commas"
 * is NULL, it gets a pointer to each comma in the source that ends an entry.
 */
static List *
from_java_syntax(Pattern *pattern, const char *source, bool is_list, StringInfo out, List **commas)
{
	char closer = '\0'; /* of the [class] or {bound} that we are in */
	bool has_odd_class = false;
	List *cuts = NIL;

	if (is_list)
		source += strspn(source, SPACE);
	if (strncmp(source, IGNORE_CASE_PREFIX, strlen(IGNORE_CASE_PREFIX)) == 0)
	{
		source += strlen(IGNORE_CASE_PREFIX);
		pattern->flags |= REG_ICASE;
	}
	for (int depth = 0; *source != '\0';)
	{
		if (source[0] == '\\' && source[1] == 'Q')
			source = take_quotation(source + 2, out);
		else if (source[0] == '\\' && source[1] != '\0')
		{
			if (strchr(DIFFERING_ESCAPES, source[1]) != NULL)
				pattern->problem = psprintf("The escape \\%c is not supported.", source[1]);
			appendBinaryStringInfo(out, source, 2);
			source += 2;
		}
		else if (closer == '\0' && *source == '(')
		{
			source += open_group(pattern, source, out);
			depth++;
		}
		else if (closer == '\0' && *source == ',' && is_list && depth == 0)
		{
			if (commas != NULL)
				*commas = lappend(*commas, unconstify(char *, source));
			cuts = lappend_int(cuts, out->len);
			appendStringInfoChar(out, '|');
			source += 1 + strspn(source + 1, SPACE);
		}
		else if (closer == '\0' && is_list && depth == 0 && strchr(SPACE, *source) != NULL &&
				 ends_entry(source))
			source += strspn(source, SPACE);
		else
		{
			/* An extra parenthesis would close the group that anchored() puts around it. */
			if (closer == '\0' && *source == ')' && --depth < 0)
				pattern->problem = "Its parentheses are not balanced.";
			if (closer == '\0' && *source == '|' && depth == 0)
				cuts = lappend_int(cuts, out->len);

			/* In [[:digit:]] and []a], the first closing bracket does not end the class. */
			has_odd_class |=
				closer == ']' && (*source == '[' || (*source == ']' && strchr("[^", source[-1])));
			if (*source == closer)
				closer = '\0';
			else if (closer == '\0' && (*source == '[' || *source == '{'))
				closer = *source == '[' ? ']' : '}';
			appendStringInfoChar(out, *source++);
		}
	}
	return has_odd_class ? NIL : cuts;
}

/* Java's matches() must cover the whole string. */
static text *
anchored(const char *expression)
{
	char *whole = psprintf("^(?:%s)$", expression);
	text *regex = cstring_to_text(whole);

	pfree(whole);
	return regex;
}

Pattern *
pattern_create(const char *regex)
{
	Pattern *pattern = palloc0(sizeof(Pattern));
	StringInfoData out;

	initStringInfo(&out);
	pattern->flags = REG_ADVANCED;
	list_free(from_java_syntax(pattern, regex, false, &out, NULL));
	pattern->regex = anchored(out.data);
	pfree(out.data);
	return pattern;
}

static inline int
character_size(const char *text)
{
	return IS_HIGHBIT_SET(*text) ? pg_encoding_mblen_bounded(GetDatabaseEncoding(), text) : 1;
}

/* Appends a character to a key. Only ASCII is folded, as the engine does under the C collation. */
static inline char *
put_character(const Pattern *pattern, char *key, const char *text, int size)
{
	memcpy(key, text, size);
	if (size == 1 && (pattern->flags & REG_ICASE))
		*key = (char) pg_ascii_tolower(*key);
	return key + size;
}

static bool
is_one_of(char c, const char *characters)
{
	return c != '\0' && strchr(characters, c) != NULL;
}

/* Appends the plain start of an expression to a key and its shape. Returns the rest. */
static const char *
take_plain_text(const Pattern *pattern, const char *next, char *key, char *shape)
{
	key += strlen(key);
	shape += strlen(shape);
	while (*next != '\0')
	{
		bool is_escape = next[0] == '\\' && is_one_of(next[1], SPECIAL_CHARACTERS "_ ");
		int size = character_size(next + is_escape);
		const char *after = next + is_escape + size;

		if ((!is_escape && is_one_of(*next, "\\^$*+?()[]{}|\1\2")) || is_one_of(*after, "*+?{"))
			break;
		*shape++ = *next == '.' ? KEY_ANY : SHAPE_LETTER;
		if (*next == '.')
			*key++ = KEY_ANY;
		else
			key = put_character(pattern, key, next + is_escape, size);
		next = after;
	}
	*key = *shape = '\0';
	return next;
}

static bool
is_end(const char *rest)
{
	return *rest == '\0' || strcmp(rest, "$") == 0;
}

/* What follows the last group, class or quantifier. */
static const char *
tail_of(const char *next)
{
	const char *tail = next;

	for (; *next != '\0'; next++)
		if (next[0] == '\\' && next[1] != '\0')
			next++;
		else if (is_one_of(*next, "*+?)]}"))
			tail = next + 1;
	return tail;
}

/* An alternative whose end is not plain text gets a key that ends with the gap. */
static void
add_alternative(Pattern *pattern, const char *source, int list_number)
{
	Alternative *alternative = &pattern->alternatives[pattern->alternative_count++];
	bool is_anchored = source[0] == '^' && !is_one_of(source[1], "*+?{");
	char *key = palloc0(strlen(source) + 2);
	char *shape = palloc0(strlen(source) + 2);
	const char *rest = take_plain_text(pattern, source + is_anchored, key, shape);
	size_t key_gap = strlen(key);
	size_t shape_gap = strlen(shape);

	*alternative = (Alternative){key, list_number};
	pattern->shapes = lappend(pattern->shapes, shape);
	if (is_end(rest))
		return;
	alternative->source = pstrdup(source);
	key[key_gap] = shape[shape_gap] = KEY_GAP;
	if (!is_end(take_plain_text(pattern, tail_of(rest), key, shape)))
		key[key_gap + 1] = shape[shape_gap + 1] = '\0';
}

static void
add_list(Pattern *pattern, char *translated, List *cuts, int list_number)
{
	/*
	 * If a list with a bar could not be cut, its start belongs to only one alternative. The group
	 * around it keeps that start out of the key.
	 */
	bool is_uncut = cuts == NIL && strchr(translated, '|') != NULL;
	int start = 0;
	ListCell *cell;

	foreach (cell, cuts)
	{
		translated[lfirst_int(cell)] = '\0';
		add_alternative(pattern, translated + start, list_number);
		start = lfirst_int(cell) + 1;
	}
	add_alternative(pattern, is_uncut ? psprintf("(?:%s)", translated) : translated + start,
					list_number);
}

static int
compare_keys(const void *a, const void *b)
{
	return strcmp(((const Alternative *) a)->key, ((const Alternative *) b)->key);
}

static int
compare_shapes(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/*
 * Sorts the alternatives by key, joins each run into one expression, and makes the shapes unique.
 */
static void
sort_alternatives(Pattern *pattern, StringInfo buffer)
{
	Alternative *end = pattern->alternatives + pattern->alternative_count;
	List *shapes = pattern->shapes;
	ListCell *cell;

	qsort(pattern->alternatives, pattern->alternative_count, sizeof(Alternative), compare_keys);
	for (Alternative *first = pattern->alternatives; first < end; first += first->run_length)
	{
		resetStringInfo(buffer);
		for (Alternative *next = first; next < end && compare_keys(first, next) == 0; next++)
		{
			first->run_length++;
			if (next->source != NULL)
				appendStringInfo(buffer, "%s%s", next > first ? "|" : "", next->source);
		}
		if (first->source != NULL)
			first->run_regex = anchored(buffer->data);
	}

	list_sort(shapes, compare_shapes);
	pattern->shapes = NIL;
	foreach (cell, shapes)
		if (pattern->shapes == NIL || strcmp(llast(pattern->shapes), lfirst(cell)) != 0)
			pattern->shapes = lappend(pattern->shapes, lfirst(cell));
		else
			pfree(lfirst(cell));
	list_free(shapes);
}

Pattern *
pattern_create_lists(List *lists, bool ignore_case)
{
	Pattern *pattern = palloc0(sizeof(Pattern));
	size_t most = list_length(lists);
	StringInfoData out;
	ListCell *cell;

	foreach (cell, lists)
		for (const char *c = lfirst(cell); *c != '\0'; c++)
			most += *c == ',' || *c == '|';
	pattern->alternatives = palloc(most * sizeof(Alternative));
	pattern->flags = REG_ADVANCED | (ignore_case ? REG_ICASE : 0);
	initStringInfo(&out);
	foreach (cell, lists)
	{
		List *cuts;

		resetStringInfo(&out);
		cuts = from_java_syntax(pattern, lfirst(cell), true, &out, NULL);
		add_list(pattern, out.data, cuts, foreach_current_index(cell));
		list_free(cuts);
	}
	sort_alternatives(pattern, &out);
	pfree(out.data);
	return pattern;
}

Pattern *
pattern_create_list(const char *list, bool ignore_case)
{
	return list ? pattern_create_lists(list_make1(unconstify(char *, list)), ignore_case) : NULL;
}

/* A space after a backslash is part of the entry. */
static char *
copy_entry(const char *start, const char *limit)
{
	const char *end = start += strspn(start, SPACE);

	for (const char *next = start; next < limit; next++)
		if (strchr(SPACE, *next) == NULL)
		{
			next += *next == '\\' && next + 1 < limit;
			end = next + 1;
		}
	return pnstrdup(start, end - start);
}

List *
pattern_split_list(const char *list)
{
	List *entries = NIL;
	StringInfoData unused;
	ListCell *cell;

	initStringInfo(&unused);
	(void) from_java_syntax(&(Pattern){NULL}, list, true, &unused, &entries);
	foreach (cell, entries)
	{
		const char *comma = lfirst(cell);

		lfirst(cell) = copy_entry(list, comma);
		list = comma + 1;
	}
	return lappend(entries, copy_entry(list, list + strlen(list)));
}

static const char *
check_regex(const text *regex, int flags)
{
	int size = (int) VARSIZE_ANY_EXHDR(regex);
	pg_wchar *wide = palloc((size + 1) * sizeof(pg_wchar));
	int length = pg_mb2wchar_with_len(VARDATA_ANY(regex), wide, size);
	char problem[100];
	regex_t compiled;
	int status = pg_regcomp(&compiled, wide, length, flags, C_COLLATION_OID);

	pfree(wide);
	if (status == REG_OKAY)
	{
		pg_regfree(&compiled);
		return NULL;
	}
	pg_regerror(status, &compiled, problem, sizeof(problem));
	return psprintf("It is not a regular expression that PostgreSQL can run: %s.", problem);
}

const char *
pattern_check(const Pattern *pattern)
{
	const char *problem = pattern->problem;

	if (problem == NULL && pattern->regex != NULL)
		return check_regex(pattern->regex, pattern->flags);
	for (int i = 0; problem == NULL && i < pattern->alternative_count; i++)
		if (pattern->alternatives[i].run_regex != NULL)
			problem = check_regex(pattern->alternatives[i].run_regex, pattern->flags);
	return problem;
}

static bool
execute(const Pattern *pattern, text *regex, const char *string, int group_count,
		regmatch_t *groups)
{
	return RE_compile_and_execute(regex, (char *) string, (int) strlen(string), pattern->flags,
								  C_COLLATION_OID, group_count, groups);
}

/* Returns the last "count" characters of the string, or all of it if it is shorter. */
static const char *
last_characters(const char *string, int count)
{
	int length = 0;

	for (const char *c = string; *c != '\0'; c += character_size(c))
		length++;
	for (; length > count; length--)
		string += character_size(string);
	return string;
}

/* Writes the key that the string has under a shape. Returns false if it does not fit the shape. */
static bool
write_key(const Pattern *pattern, const char *shape, const char *string, char *key)
{
	for (; *shape != '\0'; shape++)
	{
		int size = character_size(string);

		if (*shape == KEY_GAP)
		{
			*key++ = KEY_GAP;
			string = last_characters(string, (int) strlen(shape + 1));
			continue;
		}
		if (*string == '\0' || (*shape == SHAPE_LETTER && *string == KEY_GAP))
			return false;
		if (*shape == KEY_ANY)
			*key++ = KEY_ANY;
		else
			key = put_character(pattern, key, string, size);
		string += size;
	}
	*key = '\0';
	return *string == '\0';
}

/* Returns the first alternative of the run with this key, or NULL unless the run matches. */
static const Alternative *
find_run(const Pattern *pattern, char *key, const char *string)
{
	const Alternative *run = bsearch(&(Alternative){key}, pattern->alternatives,
									 pattern->alternative_count, sizeof(Alternative), compare_keys);

	while (run != NULL && run->run_length == 0)
		run--;
	return run && (run->run_regex == NULL || execute(pattern, run->run_regex, string, 0, NULL))
			   ? run
			   : NULL;
}

bool
pattern_matches(const Pattern *pattern, const char *text)
{
	bool matches = false;
	char *key;

	if (pattern == NULL || pattern->regex != NULL)
		return pattern != NULL && execute(pattern, pattern->regex, text, 0, NULL);
	key = palloc(strlen(text) + 2);
	for (int i = 0; !matches && i < list_length(pattern->shapes); i++)
		matches = write_key(pattern, list_nth(pattern->shapes, i), text, key) &&
				  find_run(pattern, key, text) != NULL;
	pfree(key);
	return matches;
}

Bitmapset *
pattern_add_matching_lists(const Pattern *pattern, const char *text, Bitmapset *numbers)
{
	char *key = palloc(strlen(text) + 2);
	ListCell *cell;

	foreach (cell, pattern->shapes)
	{
		const Alternative *run =
			write_key(pattern, lfirst(cell), text, key) ? find_run(pattern, key, text) : NULL;

		for (int i = 0; run != NULL && i < run->run_length; i++)
			if (run[i].source == NULL || run->run_length == 1 ||
				execute(pattern, anchored(run[i].source), text, 0, NULL))
				numbers = bms_add_member(numbers, run[i].list_number);
	}
	pfree(key);
	return numbers;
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

/*
 * Substitutes the matched groups into a replacement. Returns NULL if that is malformed. If "groups"
 * is NULL, all groups count as empty.
 */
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
			/* The engine's positions count characters, not bytes. */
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

	return execute(pattern, pattern->regex, text, count, groups)
			   ? fill_in(pattern, replacement, text, groups)
			   : NULL;
}

/*
 * pattern.h
 *		Regular expressions as Debezium's options spell them: Java's syntax, matching whole strings.
 */
#ifndef OUTBOX_CDC_COMMON_PATTERN_H
#define OUTBOX_CDC_COMMON_PATTERN_H

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

typedef struct Pattern Pattern;

/* The functions that create a pattern accept anything. pattern_check() finds what is wrong. */
extern Pattern *pattern_create(const char *regex);

/* Matches what any of the comma-separated expressions matches. NULL for a NULL list. */
extern Pattern *pattern_create_list(const char *list, bool ignore_case);

/* The entries of such a list. A comma that is escaped, quoted or in brackets ends none. */
extern List *pattern_split_list(const char *list);

/*
 * A pattern for several such lists. The second function adds to "numbers" the position of each list
 * that matches the text, counting from 0.
 */
extern Pattern *pattern_create_lists(List *lists, bool ignore_case);
extern Bitmapset *pattern_add_matching_lists(const Pattern *pattern, const char *text,
											 Bitmapset *numbers);

/* These two return what is wrong, as a sentence, or NULL. */
extern const char *pattern_check(const Pattern *pattern);
extern const char *pattern_check_replacement(const Pattern *pattern, const char *replacement);

/* A NULL pattern matches nothing. Needs no transaction. */
extern bool pattern_matches(const Pattern *pattern, const char *text);

/*
 * Returns the replacement with its $1 and ${name} filled in, or NULL if the text does not match.
 * The pattern must come from pattern_create().
 */
extern char *pattern_replace(const Pattern *pattern, const char *text, const char *replacement);

#endif

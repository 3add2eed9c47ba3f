/*
 * text.h
 *		Small operations on C strings, and a cache for the parsed forms of long ones.
 */
#ifndef OUTBOX_CDC_COMMON_TEXT_H
#define OUTBOX_CDC_COMMON_TEXT_H

#include "nodes/pg_list.h"

static inline bool
starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/*
 * Copies a text into CurrentMemoryContext, and registers the copy for prepared_text_form(). The
 * copy must not be changed, nor freed except with its context.
 */
extern const char *prepared_text_copy(const char *text);

/*
 * Returns prepare(text). For a registered copy the function runs only once, in the copy's memory
 * context. For any other text it runs at each call, in the current context.
 */
extern const void *prepared_text_form(const char *text, void *(*prepare)(const char *text));

/* A copy without the blanks around it. */
extern char *trimmed(const char *value);

/* The pieces between separators, without the blanks around them. */
extern List *split_words(const char *text, char separator);

/* The index of a word in an array, ignoring case; -1 if it is not there. Any of them may be NULL.
 */
extern int word_index(const char *word, const char *const *words, int count);

#endif

/*
 * text.c
 *		Small operations on C strings, and a cache for the parsed forms of long ones.
 *
 * An option's list is consulted for every table or column, and may itself be as long as there are
 * tables. The cache therefore finds a text by its address: even comparing its contents each time
 * would be quadratic. An entry is removed when the memory context of its text is reset.
 */
#include "postgres.h"

#include "utils/hsearch.h"

#include "common/text.h"

typedef struct Known
{
	const char *text; /* hash key */
	MemoryContext context;
	void *(*prepare)(const char *text);
	void *form;
} Known;

static HTAB *known_texts = NULL;

static void
forget(void *text)
{
	(void) hash_search(known_texts, &text, HASH_REMOVE, NULL);
}

const char *
prepared_text_copy(const char *text)
{
	char *copy = pstrdup(text);
	MemoryContextCallback *on_reset = palloc(sizeof(MemoryContextCallback));

	if (known_texts == NULL)
		known_texts = hash_create("outbox_cdc option texts", 64,
								  &(HASHCTL){.keysize = sizeof(char *), .entrysize = sizeof(Known)},
								  HASH_ELEM | HASH_BLOBS);
	*(Known *) hash_search(known_texts, &copy, HASH_ENTER, NULL) =
		(Known){copy, CurrentMemoryContext};
	*on_reset = (MemoryContextCallback){forget, copy};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, on_reset);
	return copy;
}

/* A text has one form at a time. Asking with another function prepares it again. */
const void *
prepared_text_form(const char *text, void *(*prepare)(const char *text))
{
	Known *known = known_texts ? hash_search(known_texts, &text, HASH_FIND, NULL) : NULL;

	if (known == NULL)
		return prepare(text);
	if (known->prepare != prepare)
	{
		MemoryContext previous = MemoryContextSwitchTo(known->context);

		known->form = prepare(text);
		known->prepare = prepare;
		MemoryContextSwitchTo(previous);
	}
	return known->form;
}

char *
trimmed(const char *value)
{
	size_t length;

	value += strspn(value, " \t\r\n");
	length = strlen(value);
	while (length > 0 && strchr(" \t\r\n", value[length - 1]) != NULL)
		length--;
	return pnstrdup(value, length);
}

List *
split_words(const char *text, char separator)
{
	List *words = NIL;
	const char *end;

	for (; (end = strchr(text, separator)) != NULL; text = end + 1)
		words = lappend(words, trimmed(pnstrdup(text, end - text)));
	return lappend(words, trimmed(text));
}

int
word_index(const char *word, const char *const *words, int count)
{
	for (int i = 0; word != NULL && i < count; i++)
		if (words[i] != NULL && pg_strcasecmp(word, words[i]) == 0)
			return i;
	return -1;
}

/*
 * prepared_text.c
 *		Keeps the parsed form of an option's text for as long as the text lives.
 *
 * A list is consulted for every table or column, and may be as long as there are tables. So it is
 * found by its address: even comparing its text each time would be quadratic.
 */
#include "postgres.h"

#include "utils/hsearch.h"

#include "common/prepared_text.h"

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

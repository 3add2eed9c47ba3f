/*
 * prepared_text.h
 *		Keeps the parsed form of an option's text for as long as the text lives.
 */
#ifndef OUTBOX_CDC_COMMON_PREPARED_TEXT_H
#define OUTBOX_CDC_COMMON_PREPARED_TEXT_H

/* A copy in CurrentMemoryContext, which must be neither changed nor freed on its own. */
extern const char *prepared_text_copy(const char *text);

/*
 * What the function makes of the text. For a copy from above it runs once, in the copy's memory
 * context. For any other text it runs each time, in the current one.
 */
extern const void *prepared_text_form(const char *text, void *(*prepare)(const char *text));

#endif

/*
 * text.h
 *		Tests on C strings.
 */
#ifndef OUTBOX_CDC_COMMON_TEXT_H
#define OUTBOX_CDC_COMMON_TEXT_H

static inline bool
starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

#endif

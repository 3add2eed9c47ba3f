/*
 * dumps.h
 *		Lets any role dump a database that has the extension.
 */
#ifndef OUTBOX_CDC_HOOKS_DUMPS_H
#define OUTBOX_CDC_HOOKS_DUMPS_H

extern void dumps_install(void);

/* The name of our table that a parse node names with its schema, as dumps do; otherwise NULL. */
extern const char *dumps_our_table(const void *node);

#endif

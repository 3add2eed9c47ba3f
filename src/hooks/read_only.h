/*
 * read_only.h
 *		The hooks that refuse writes.
 */
#ifndef OUTBOX_CDC_HOOKS_READ_ONLY_H
#define OUTBOX_CDC_HOOKS_READ_ONLY_H

extern void read_only_install(void);

#endif

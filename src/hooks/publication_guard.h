/*
 * publication_guard.h
 *		Keeps the extension's tables out of publications.
 */
#ifndef OUTBOX_CDC_HOOKS_PUBLICATION_GUARD_H
#define OUTBOX_CDC_HOOKS_PUBLICATION_GUARD_H

extern void publication_guard_install(void);

#endif

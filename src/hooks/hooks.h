/*
 * hooks.h
 *		The extension's hooks into the sessions of the application.
 */
#ifndef OUTBOX_CDC_HOOKS_HOOKS_H
#define OUTBOX_CDC_HOOKS_HOOKS_H

extern void hooks_install(void);

#endif

/*
 * key_guard.h
 *		Keeps queries away from cdc_emit()'s key.
 */
#ifndef OUTBOX_CDC_HOOKS_KEY_GUARD_H
#define OUTBOX_CDC_HOOKS_KEY_GUARD_H

extern void key_guard_install(void);

#endif

/*
 * restores.h
 *		Keeps the extension's tables from failing a restore.
 */
#ifndef OUTBOX_CDC_HOOKS_RESTORES_H
#define OUTBOX_CDC_HOOKS_RESTORES_H

extern void restores_install(void);

#endif

/*
 * dumps.h
 *		Keeps the extension's tables from failing a dump or a restore.
 */
#ifndef OUTBOX_CDC_DUMPS_H
#define OUTBOX_CDC_DUMPS_H

extern void dumps_install(void);

#endif

/*
 * ddl_hooks.h
 *		Keeps our processes out of the way of DDL, and DDL from orphaning a slot.
 */
#ifndef OUTBOX_CDC_HOOKS_DDL_HOOKS_H
#define OUTBOX_CDC_HOOKS_DDL_HOOKS_H

extern void ddl_hooks_install(void);

#endif

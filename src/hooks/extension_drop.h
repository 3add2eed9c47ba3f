/*
 * extension_drop.h
 *		Lets DROP EXTENSION take along the pipelines whose publications are gone.
 */
#ifndef OUTBOX_CDC_HOOKS_EXTENSION_DROP_H
#define OUTBOX_CDC_HOOKS_EXTENSION_DROP_H

extern void extension_drop_install(void);

#endif

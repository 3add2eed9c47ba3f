/*
 * set_owner.h
 *		Gives a pipeline to a role, or takes it back.
 */
#ifndef OUTBOX_CDC_COMMANDS_SET_OWNER_H
#define OUTBOX_CDC_COMMANDS_SET_OWNER_H

/* An invalid role, or a superuser, takes it back. Its owner may have dropped the pipeline. */
extern void set_owner(const char *name, Oid role);

#endif

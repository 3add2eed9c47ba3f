/*
 * salt_log.h
 *		Keeps the salts of hashed columns out of the server's log.
 */
#ifndef OUTBOX_CDC_OPTIONS_SALT_LOG_H
#define OUTBOX_CDC_OPTIONS_SALT_LOG_H

/* For this process and those that it forks. Does nothing the second time. */
extern void salt_log_install(void);

#endif

/*
 * login.h
 *		Keeps every client supplied with a token or a Kerberos ticket that has not expired.
 */
#ifndef PUBLISHER_LOGIN_H
#define PUBLISHER_LOGIN_H

#include <librdkafka/rdkafka.h>

#include "publisher/channel.h"

/* Setting up, before any other thread is started */
extern bool login_take_property(const char *name, const char *value);
extern void login_start(rd_kafka_conf_t *conf);

/* Any thread may call these. */
extern void login_add_client(rd_kafka_t *client);
extern void login_remove_client(const rd_kafka_t *client);
extern void login_note_refusal(void);

#endif

/*
 * server_settings.h
 *		The outbox_cdc.* settings of postgresql.conf.
 */
#ifndef OUTBOX_CDC_SERVER_SETTINGS_H
#define OUTBOX_CDC_SERVER_SETTINGS_H

extern bool pipelines_enabled;
extern int max_pipelines;
extern int max_counted_tables;

extern void server_settings_install(void);

#endif

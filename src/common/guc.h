/*
 * guc.h
 *		The outbox_cdc.* settings of postgresql.conf.
 */
#ifndef OUTBOX_CDC_COMMON_GUC_H
#define OUTBOX_CDC_COMMON_GUC_H

extern bool pipelines_enabled;
extern bool disk_guard_enabled;
extern bool fast_replay_enabled;
extern int max_pipelines;
extern int max_counted_tables;

extern void server_settings_install(void);

/* Lets this process write at the edge of the disk, until the caller's GUC nesting level ends. */
extern void server_settings_suspend_disk_guard(void);

#endif

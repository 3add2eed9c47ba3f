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

/* Defines the settings. It is called only when the library is preloaded. */
extern void guc_install(void);

/* Turns outbox_cdc.disk_guard off for this process, until the caller's GUC nesting level ends. */
extern void guc_suspend_disk_guard(void);

#endif

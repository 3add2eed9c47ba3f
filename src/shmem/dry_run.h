/*
 * dry_run.h
 *		The setting outbox_cdc.dry_run, under which pipelines have no worker and no slot.
 */
#ifndef OUTBOX_CDC_SHMEM_DRY_RUN_H
#define OUTBOX_CDC_SHMEM_DRY_RUN_H

#define DRY_RUN_SETTING "outbox_cdc.dry_run"

#define DRY_RUN_SCOPE_HINT                                                                         \
	"Set it for the server with ALTER SYSTEM, or for one database with ALTER DATABASE ... SET."

/* Defines the setting. It must follow shared_install(), and precede guc_install(). */
extern void dry_run_install(void);

/*
 * Whether this database is in a dry run. In a transaction the answer is the same in all its
 * processes. Outside one it is what the process has read at its start or at a reload.
 */
extern bool dry_run_is_on(void);

/* The second of those alone, which costs nothing. */
extern bool dry_run_in_this_process;

/* In a dry run, raises an error that says what cannot be done, such as "read from Kafka". */
extern void dry_run_prevent(const char *action);

#endif

/*
 * publisher_process.h
 *		The publisher as a process.
 */
#ifndef OUTBOX_CDC_KAFKA_CLIENT_PUBLISHER_PROCESS_H
#define OUTBOX_CDC_KAFKA_CLIENT_PUBLISHER_PROCESS_H

/* Returns our end of its socket, which does not block. */
extern pgsocket child_spawn(const char *pipeline_name, pid_t *pid);

/* Kills and reaps it, if there is one. Returns its wait status. Never raises an error. */
extern int child_kill(void);

#endif

/*
 * publisher_process.h
 *		Spawns and reaps the publisher.
 */
#ifndef OUTBOX_CDC_KAFKA_CLIENT_PUBLISHER_PROCESS_H
#define OUTBOX_CDC_KAFKA_CLIENT_PUBLISHER_PROCESS_H

/* Starts a publisher, and returns our end of its socket, which does not block. */
extern pgsocket publisher_process_spawn(const char *pipeline_name, pid_t *pid);

/* Kills and reaps the publisher, if any, and returns its wait status. Never raises an error. */
extern int publisher_process_kill(void);

#endif

/*
 * wal_guard.h
 *		The WAL guard's watch, which the launcher keeps.
 */
#ifndef OUTBOX_CDC_CONTROL_WAL_GUARD_H
#define OUTBOX_CDC_CONTROL_WAL_GUARD_H

#define GUARD_INTERVAL_MS 500

extern void guard_watch(void);

#endif

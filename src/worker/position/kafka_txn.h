/*
 * kafka_txn.h
 *		Under delivery=exactly_once, decides where a Kafka transaction may end.
 */
#ifndef OUTBOX_CDC_WORKER_POSITION_KAFKA_TXN_H
#define OUTBOX_CDC_WORKER_POSITION_KAFKA_TXN_H

#include "access/xlogdefs.h"

#include "protocol/position.h"

/*
 * Until this, the others do nothing. The database transaction with the commit LSN, if that is
 * valid, gets a Kafka transaction of its own.
 */
extern void batch_start(XLogRecPtr isolated);
extern bool batch_is_used(void);

/* Follows each record that is put. */
extern void batch_note_record(EventPosition event);

/* Marks a boundary, unless a database transaction or a snapshot's rows are partly put. */
extern void batch_mark(void);

/* These end a Kafka transaction that is running out of time, away from any boundary. */
extern void batch_between_changes(void);
extern void batch_before_event(EventPosition event);

/* The time until now does not count toward that. */
extern void batch_note_outage(void);

#endif

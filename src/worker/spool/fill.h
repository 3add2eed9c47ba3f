/*
 * fill.h
 *		What a spooler does in place of sending records.
 */
#ifndef OUTBOX_CDC_WORKER_SPOOL_FILL_H
#define OUTBOX_CDC_WORKER_SPOOL_FILL_H

#include "common/record.h"

/* In STAGE_RECONCILING: acquires the slot, at the spool's end. Exits if that cannot be done. */
extern void fill_start(void);

/* Makes the plugin's sink add its records to the spool. */
extern void fill_take_over(RecordSink *sink);

/*
 * Called between WAL records. Stores what has gathered, if that is due, and exits once delivery is
 * to be tried again. Returns in how many milliseconds to call it again.
 */
extern long fill_step(void);

#endif

/*
 * reader_link.h
 *		A worker's end of the queues to its snapshot reader.
 */
#ifndef OUTBOX_CDC_READER_LINK_H
#define OUTBOX_CDC_READER_LINK_H

#include "snapshot/message.h"

/* Returns false if no background worker is free. */
extern bool reader_link_open(const Pipeline *pipeline);
extern bool reader_link_is_open(void);

/* The reader deals with what it has been sent, and exits. Neither waits nor raises an error. */
extern void reader_link_close(void);

/* Closes the link and gives the reader a moment before it is terminated. */
extern void reader_link_finish(void);

/* Never waits. What the queue cannot take at once goes with later calls of the next. */
extern void reader_link_send(const ReaderRequest *request);

/*
 * Never waits. Null if no whole reply has come; otherwise valid until the next call. Raises an
 * error if the reader has gone.
 */
extern Bytes reader_link_receive(void);

#endif

/*
 * reader.h
 *		The entry point of the snapshot reader. reader_conn.h has the means to start and use one.
 */
#ifndef OUTBOX_CDC_SNAPSHOT_READER_H
#define OUTBOX_CDC_SNAPSHOT_READER_H

extern PGDLLEXPORT void outbox_cdc_reader_main(Datum segment_handle);

#endif

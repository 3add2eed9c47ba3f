/*
 * record_text.h
 *		Spells a record out for a person to read, whatever its format.
 */
#ifndef OUTBOX_CDC_MONITOR_RECORD_TEXT_H
#define OUTBOX_CDC_MONITOR_RECORD_TEXT_H

#include "utils/jsonb.h"

#include "route/table.h"

/* A row of cdc_preview() or cdc_tail(), in the database's encoding. Key and value may be NULL. */
typedef struct RecordText
{
	const char *topic;
	const char *key;
	const char *value;
	Jsonb *headers;
} RecordText;

/* It must copy what it keeps. */
typedef void RecordTextCallback(const RecordText *record, void *argument);

typedef struct RecordPrinter RecordPrinter;

/* The table is NULL for an outbox. The result lives as long as CurrentMemoryContext. */
extern RecordPrinter *record_printer_create(const RoutedTable *table, const Options *options);

/*
 * Returns a value, with JSON in place of Avro. It is valid until the next call. Without a schema,
 * the registry is asked through the open topic reader.
 */
extern Bytes record_printer_decode(RecordPrinter *printer, Bytes value, const RecordSchema *schema);

/* The same for a key. */
extern Bytes record_printer_decode_key(RecordPrinter *printer, Bytes key,
									   const RecordSchema *schema);

/* Avro becomes JSON and an integer key its digits. Other bytes that are not text become hex. */
extern RecordText record_print(RecordPrinter *printer, const Record *record, List *headers);

#endif

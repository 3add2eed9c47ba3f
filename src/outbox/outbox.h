/*
 * outbox.h
 *		Turns a row of an outbox into its record, as Debezium's Outbox Event Router does.
 *
 * The row may be a table's, or made up from a logical message.
 */
#ifndef OUTBOX_CDC_OUTBOX_OUTBOX_H
#define OUTBOX_CDC_OUTBOX_OUTBOX_H

#include "outbox/columns.h"
#include "route/table.h"

/*
 * The headers of an outbox event.
 */

#define MOST_OWN_HEADERS 64

/*
 * Leaves room for the event id. A member of the headers column never displaces a header that
 * consumers rely on; returns the name of one that was left out for that, or NULL.
 */
extern const char *outbox_add_headers(const OutboxShape *shape, const char *source, const Row *row,
									  Record *record);

/*
 * The key and the value of an outbox event.
 */

/* These fill in the record from CurrentMemoryContext, or from the row. */
extern void outbox_build_key(const OutboxShape *shape, const Row *row, Record *record);
extern void outbox_build_value(const OutboxShape *shape, const Row *row, Bytes route,
							   Record *record);

typedef struct Outbox Outbox;

/* The source names it in errors. The table is invalid for messages. */
extern Outbox *outbox_create(TupleDesc columns, const char *source, Oid table,
							 const Options *options);

/* Before the first event: says that text columns hold JSON values, whose own types count. */
extern void outbox_expect_json_members(Outbox *outbox);

/* Raises an error unless the columns suit the options, as outbox_build() would. */
extern void outbox_check_columns(Outbox *outbox);

/*
 * Fills in all but the event's position and id, from CurrentMemoryContext, or raises an error that
 * quotes no data. Returns as outbox_add_headers() does.
 */
extern const char *outbox_build(Outbox *outbox, const Row *row, Record *record);

extern const Options *outbox_options(const Outbox *outbox);
extern RecordFormat *outbox_format(const Outbox *outbox);

#endif

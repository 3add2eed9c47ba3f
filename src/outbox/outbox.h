/*
 * outbox.h
 *		Turns a row of an outbox into its record, as Debezium's Outbox Event Router does.
 *
 * The row may be a table's, or be made from a logical message: see outbox/message.h.
 */
#ifndef OUTBOX_CDC_OUTBOX_OUTBOX_H
#define OUTBOX_CDC_OUTBOX_OUTBOX_H

#include "route/table.h"

/* How many members an event's headers column may have. */
#define MOST_OWN_HEADERS 64

typedef struct Outbox Outbox;

/* "source" names the outbox in errors. "table" is invalid for logical messages. */
extern Outbox *outbox_create(TupleDesc columns, const char *source, Oid table,
							 const Options *options);

/* Says that the text columns hold JSON values, which keep their types. Call it before any event. */
extern void outbox_expect_json_members(Outbox *outbox);

/* Raises an error unless the columns suit the options, as outbox_build() would. */
extern void outbox_check_columns(Outbox *outbox);

/* The positions in a Row that outbox_build() reads. It checks the columns first. */
extern List *outbox_positions(Outbox *outbox);

/*
 * Fills in all of the record but the event's position and id, allocating in CurrentMemoryContext.
 * Its errors quote no data.
 *
 * A member of the headers column never displaces a header that consumers rely on. The result is the
 * name of a member that was left out for that reason, or NULL.
 */
extern const char *outbox_build(Outbox *outbox, const Row *row, Record *record);

extern const Options *outbox_options(const Outbox *outbox);
extern RecordFormat *outbox_format(const Outbox *outbox);

#endif

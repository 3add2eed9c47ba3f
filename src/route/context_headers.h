/*
 * context_headers.h
 *		Debezium's headers that say which connector, and which run of it, wrote a record.
 */
#ifndef OUTBOX_CDC_CONTEXT_HEADERS_H
#define OUTBOX_CDC_CONTEXT_HEADERS_H

#include "common/record.h"
#include "options/options.h"

#define RUN_ID_SIZE 37

/* A UUID that is this process's own, unless it has taken over another's. */
extern const char *run_id(void);
extern void run_id_adopt(const char *id);

/* Puts them before the header at a position, or at the end. */
extern void context_headers_insert(Record *record, int position, const Options *options);

#endif

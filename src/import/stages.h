/*
 * stages.h
 *		The stages of import_translate() that have files of their own, in their order.
 */
#ifndef OUTBOX_CDC_IMPORT_STAGES_H
#define OUTBOX_CDC_IMPORT_STAGES_H

#include "import/import.h"

/* What a key or a value was written with. */
typedef struct Conversion
{
	Entry *entry;
	bool writes_structs; /* as we do; otherwise it only suits an outbox */
	bool is_avro;
	bool delegates; /* whatever is not bytes, to JsonConverter */
	const char *decimal_format;
	const char *registry; /* these two are for Avro */
	const char *subject_strategy;
} Conversion;

typedef struct Conversions
{
	Conversion key;
	Conversion value;
} Conversions;

extern Conversions import_converters(Import *import);

/* Settles the publication, and lists the tables. */
extern void import_tables(Import *import);

extern void import_transforms(Import *import);

/* Refuses converters that do not suit the tables, now that it is known which are outboxes. */
extern void import_check_converters(Import *import, const Conversions *conversions);

#endif

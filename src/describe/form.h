/*
 * form.h
 *		What a value means, and how records spell it: all that choosing an SQL type takes.
 */
#ifndef OUTBOX_CDC_FORM_H
#define OUTBOX_CDC_FORM_H

#include "describe/records.h"

/* The most digits that a decimal has in every target but PostgreSQL. */
#define WIDEST_DECIMAL 38

typedef enum Meaning
{
	MEANS_ITSELF, /* no more than its schema's type says */
	MEANS_BINARY,
	MEANS_DECIMAL,
	MEANS_DATE,
	MEANS_TIME,
	MEANS_TIMETZ,
	MEANS_TIMESTAMP,
	MEANS_TIMESTAMPTZ,
	MEANS_INTERVAL,
	MEANS_JSON,
	MEANS_UUID,
} Meaning;

typedef enum Spelling
{
	SPELT_PLAINLY,	/* as SQL would take it: decimal digits, or ISO 8601 */
	SPELT_AS_BYTES, /* base64 in JSON; of a decimal, the unscaled value */
	SPELT_IN_DAYS,
	SPELT_IN_MILLIS,
	SPELT_OTHERWISE, /* in a way that no target reads as what it means */
} Spelling;

typedef struct ValueForm
{
	Meaning meaning;
	Spelling spelling;
	bool is_logical; /* one of Connect's logical types, which a reader of the schema decodes */
	int precision;	 /* a decimal's digits, or 0 for any number; a time's decimal places */
	int scale;		 /* between 0 and the precision */

	/* What to tell someone who gets the value undecoded, or NULL. */
	const char *note;
} ValueForm;

extern ValueForm value_form(const LogicalSchema *schema, const TableRecords *records);

static inline bool
form_is_narrow_decimal(ValueForm form)
{
	return form.precision > 0 && form.precision <= WIDEST_DECIMAL;
}

/* Whether a Connect sink passes it on as a value of its meaning, or as text that casts to one. */
static inline bool
form_reaches_sink(ValueForm form, const TableRecords *records)
{
	return form.spelling == SPELT_PLAINLY || (form.is_logical && records_have_schema(records));
}

#endif

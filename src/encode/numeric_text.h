/*
 * numeric_text.h
 *		Writes the text of a numeric straight from its stored form.
 */
#ifndef OUTBOX_CDC_ENCODE_NUMERIC_TEXT_H
#define OUTBOX_CDC_ENCODE_NUMERIC_TEXT_H

#include "lib/stringinfo.h"

/* Appends what numeric_out() would give. */
extern void numeric_write_text(Datum value, StringInfo out);

#endif

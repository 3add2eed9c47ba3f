/*
 * json_infer.h
 *		Finds the Connect schema of a JSON value, and writes the value to fit it.
 */
#ifndef OUTBOX_CDC_ENCODE_JSON_INFER_H
#define OUTBOX_CDC_ENCODE_JSON_INFER_H

#include "common/record.h"
#include "encode/schema.h"
#include "options/options.h"

/*
 * Structs are named after their path from "name". Returns NULL, having appended nothing, if the
 * text is not JSON or no schema fits it, as with an array of mixed types.
 */
extern LogicalSchema *json_infer(Bytes text, const char *name, const Options *options,
								 StringInfo out);

#endif

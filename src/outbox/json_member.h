/*
 * json_member.h
 *		A member of a jsonb object, as text.
 */
#ifndef OUTBOX_CDC_OUTBOX_JSON_MEMBER_H
#define OUTBOX_CDC_OUTBOX_JSON_MEMBER_H

#include "utils/jsonb.h"

#include "encode/encode.h"

/* As the operator ->> gives it. NULL for a JSON null, or for no member at all. */
static inline const char *
json_member_text(JsonbValue *member)
{
	StringInfoData text;

	if (member == NULL || member->type == jbvNull)
		return NULL;
	if (member->type == jbvString)
		return pnstrdup(member->val.string.val, member->val.string.len);
	initStringInfo(&text);
	encode_jsonb_text(JsonbPGetDatum(JsonbValueToJsonb(member)), &text);
	return text.data;
}

#endif

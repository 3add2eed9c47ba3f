/*
 * json_member.h
 *		A member of a jsonb object, as text.
 */
#ifndef OUTBOX_CDC_JSON_MEMBER_H
#define OUTBOX_CDC_JSON_MEMBER_H

#include "utils/jsonb.h"

/* As the operator ->> gives it. NULL for a JSON null, or for no member at all. */
static inline const char *
json_member_text(JsonbValue *member)
{
	if (member == NULL || member->type == jbvNull)
		return NULL;
	if (member->type == jbvString)
		return pnstrdup(member->val.string.val, member->val.string.len);
	return JsonbToCString(NULL, &JsonbValueToJsonb(member)->root, 0);
}

#endif

/*
 * owner_rights.h
 *		Runs code that a table's owner may have written with that role's rights, and no more.
 */
#ifndef OUTBOX_CDC_COMMON_OWNER_RIGHTS_H
#define OUTBOX_CDC_COMMON_OWNER_RIGHTS_H

#include "miscadmin.h"
#include "utils/guc.h"

/* What owner_rights_end() puts back. After an error, the abort does that instead. */
typedef struct FormerRights
{
	Oid user;
	int security_context;
	int guc_level;
} FormerRights;

static inline FormerRights
owner_rights_begin(Oid owner)
{
	FormerRights former;

	GetUserIdAndSecContext(&former.user, &former.security_context);
	SetUserIdAndSecContext(owner, former.security_context | SECURITY_LOCAL_USERID_CHANGE |
									  SECURITY_RESTRICTED_OPERATION);
	former.guc_level = NewGUCNestLevel();
	return former;
}

/* It also undoes any settings that were changed meanwhile. */
static inline void
owner_rights_end(FormerRights former)
{
	AtEOXact_GUC(false, former.guc_level);
	SetUserIdAndSecContext(former.user, former.security_context);
}

#endif

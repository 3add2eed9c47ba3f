/*
 * owner.c
 *		cdc_set_owner().
 */
#include "postgres.h"

#include "miscadmin.h"

#include "api/call.h"
#include "commands/set_owner.h"
#include "compat.h"

SQL_FUNCTION(cdc_set_owner);

Datum
cdc_set_owner(PG_FUNCTION_ARGS)
{
	Oid role = PG_ARGISNULL(1) ? InvalidOid : PG_GETARG_OID(1);

	call_require_right_and_name(fcinfo);

	/* A cast to regrole takes any number. This raises an error if there is no such role. */
	if (!PG_ARGISNULL(1))
		(void) GetUserNameFromId(role, false);
	set_owner(call_text(fcinfo, 0), role);
	PG_RETURN_VOID();
}
